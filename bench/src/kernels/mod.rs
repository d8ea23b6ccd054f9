//! Times users' own kernels: against hand-written CUDA C, under the profiler, and out of the disk cache.

use std::process::Command;
use std::time::Instant;

use triga::{Array, Buffer, Device, Kernel, LaunchBuilder};

use crate::Result;
use crate::measure::measure;

const WGSL: &str = include_str!("kernels.wgsl");
const CUDA: &str = include_str!("kernels.cu");
/// The duration of the kernel whose reported time is compared with the host's clock.
const TIMED_US: f64 = 200.0;

pub fn run(device: &Device, selector: Option<&str>) -> Result<()> {
    let side = if device.capabilities().limits.buffer_size >= 256 << 20 && !device.capabilities().cpu_like {
        8192
    } else {
        1024
    };
    let bench = Bench { device, saxpy: device.kernel(WGSL, "saxpy")? };
    let saxpy_us = bench.compare_saxpy_with_native(side * side)?;
    bench.compare_transpose_with_native(side)?;
    bench.compare_timer_with_host(((side * side) as f64 * (TIMED_US / saxpy_us).min(1.0)) as usize)?;
    bench.time_profiling_overhead()?;
    bench.time_launch_with_new_values()?;
    bench.time_twenty_operations()?;
    bench.compare_compiled_product(side / 2)?;
    bench.time_first_kernel_in_child(selector)
}

/// Runs in the child processes of [`run`], and prints the milliseconds until a kernel is compiled.
pub fn time_first_kernel(device: &Device) -> Result<()> {
    let start = Instant::now();
    device.kernel(WGSL, "transpose_tiles")?;
    println!("{}", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}

struct Bench<'a> {
    device: &'a Device,
    saxpy: Kernel,
}

impl Bench<'_> {
    fn print_record(&self, workload: &str, size: usize, metrics: &[(&str, f64)]) {
        let metrics: String = metrics.iter().map(|(name, value)| format!(r#", "{name}": {value:.3}"#)).collect();
        println!(
            r#"{{"peer": "triga-{}", "workload": "{workload}", "size": {size}{metrics}}}"#,
            self.device.info().backend
        );
    }

    fn time_step<T>(&self, mut step: impl FnMut() -> triga::Result<T>) -> Result<f64> {
        Ok(measure(|| step().map(drop), || self.device.synchronize())?.us)
    }

    /// Returns `len` values that differ from their neighbours and are exact in `f32`, a buffer of them, and a buffer of
    /// zeros.
    fn make_operands(&self, len: usize) -> Result<(Vec<f32>, Buffer<f32>, Buffer<f32>)> {
        let values: Vec<f32> = (0..len).map(|index| (index % 65_521) as f32).collect();
        let buffers = (Buffer::from_slice(self.device, &values)?, Buffer::zeros(self.device, len)?);
        Ok((values, buffers.0, buffers.1))
    }

    fn build_saxpy_launch<'a>(&'a self, factor: f32, x: &'a Buffer<f32>, y: &'a mut Buffer<f32>) -> LaunchBuilder<'a> {
        self.device.queue().launch(&self.saxpy).bind("x", x).bind("y", y).set("factor", factor).threads([x.len()])
    }

    /// Checks one launch on a zeroed output against `expected`, then times many.
    fn check_and_time(
        &self,
        expected: &[f32],
        launch: impl Fn(&mut Buffer<f32>) -> triga::Result<triga::Event>,
    ) -> Result<f64> {
        let mut y = Buffer::zeros(self.device, expected.len())?;
        launch(&mut y)?;
        if y.to_vec()? != expected {
            return Err("a kernel gives wrong values".into());
        }
        self.time_step(|| launch(&mut y))
    }

    fn print_comparison(
        &self,
        workload: &str,
        size: usize,
        us: f64,
        native: impl FnOnce() -> Result<f64>,
    ) -> Result<()> {
        let mut metrics = vec![("us", us)];
        if self.device.info().backend == "cuda" {
            let native = native()?;
            metrics.extend([("cuda_c_us", native), ("ratio", us / native)]);
        }
        self.print_record(workload, size, &metrics);
        Ok(())
    }

    fn compare_saxpy_with_native(&self, len: usize) -> Result<f64> {
        let (values, x, _) = self.make_operands(len)?;
        let expected: Vec<f32> = values.iter().map(|value| 2.0 * value).collect();
        let us = self.check_and_time(&expected, |y| self.build_saxpy_launch(2.0, &x, y).submit())?;
        self.print_comparison("saxpy_kernel", len, us, || {
            let kernel = self.device.native_kernel(CUDA, "saxpy")?;
            self.check_and_time(&expected, |y| {
                let launch = self.device.queue().launch_native(&kernel, [256]).buffer(&x).buffer(y);
                // SAFETY: the arguments match, and the kernel accesses only indices below `count`.
                unsafe { launch.value(2.0f32).value(len as u32).threads([len]).submit() }
            })
        })?;
        Ok(us)
    }

    fn compare_transpose_with_native(&self, side: usize) -> Result<()> {
        let ((values, x, _), queue, grid) = (self.make_operands(side * side)?, self.device.queue(), [side / 32; 2]);
        let expected: Vec<f32> = (0..side * side).map(|index| values[index % side * side + index / side]).collect();
        let kernel = self.device.kernel(WGSL, "transpose_tiles")?;
        let us = self.check_and_time(&expected, |y| {
            queue.launch(&kernel).bind("x", &x).bind("y", y).set("side", side as u32).workgroups(grid).submit()
        })?;
        self.print_comparison("transpose_kernel", side, us, || {
            let kernel = self.device.native_kernel(CUDA, "transpose_tiles")?;
            self.check_and_time(&expected, |y| {
                let launch = queue.launch_native(&kernel, [32, 8]).buffer(&x).buffer(y).value(side as u32);
                // SAFETY: the arguments match, and the tiles cover the square exactly.
                unsafe { launch.workgroups(grid).submit() }
            })
        })
    }

    /// The host's clock over many consecutive untimed launches is independent of the device's clock and the profiler.
    fn compare_timer_with_host(&self, len: usize) -> Result<()> {
        let (_, x, mut y) = self.make_operands(len)?;
        let host_us = self.time_step(|| self.build_saxpy_launch(2.0, &x, &mut y).submit())?;
        let (launched, profile) = self
            .device
            .profile(|| (0..200).try_for_each(|_| self.build_saxpy_launch(2.0, &x, &mut y).submit().map(drop)))?;
        launched?;
        let mut times: Vec<_> = profile.records.iter().map(|record| record.duration()).collect();
        times.sort();
        let us = times[times.len() / 2].as_secs_f64() * 1e6;
        self.print_record("timer", len, &[("us", us), ("host_us", host_us), ("ratio", us / host_us)]);
        Ok(())
    }

    fn time_profiling_overhead(&self) -> Result<()> {
        let (_, x, mut y) = self.make_operands(256)?;
        let mut time = || self.time_step(|| self.build_saxpy_launch(2.0, &x, &mut y).submit());
        let before = time()?;
        let profiler = self.device.start_profile();
        let during = time()?;
        profiler.finish()?;
        let metrics =
            [("us", before), ("profiled_us", during), ("added_us", during - before), ("afterwards_us", time()?)];
        self.print_record("launch", 256, &metrics);
        Ok(())
    }

    fn time_launch_with_new_values(&self) -> Result<()> {
        let ((_, x, mut y), mut factor) = (self.make_operands(256)?, 0.0f32);
        let us = self.time_step(|| {
            factor += 1.0;
            self.build_saxpy_launch(factor, &x, &mut y).submit()
        })?;
        self.print_record("launch_with_new_values", 256, &[("us", us)]);
        Ok(())
    }

    fn compare_compiled_product(&self, side: usize) -> Result<()> {
        let matrix = Array::<f32>::iota(self.device, [side, side])? / (side * side) as f32;
        let compiled = triga::compile(|matrix: Array<f32>| matrix.matmul(&matrix));
        matrix.eval()?;
        if compiled.call(&matrix)?.to_vec()? != matrix.matmul(&matrix).to_vec()? {
            return Err("a compiled product differs from a direct one".into());
        }
        let direct_us = self.time_step(|| matrix.matmul(&matrix).eval())?;
        let us = self.time_step(|| compiled.call(&matrix))?;
        self.print_record("compiled_matmul", side, &[("us", us), ("direct_us", direct_us)]);
        Ok(())
    }

    fn time_twenty_operations(&self) -> Result<()> {
        let x = Array::from_slice(self.device, &[0.5f32; 1000])?;
        let us = self.time_step(|| (0..5).fold(x.clone(), |y, _| (y * 0.5 + &x).abs() - 0.25).eval())?;
        self.print_record("twenty_operations", x.len(), &[("us", us)]);
        Ok(())
    }

    fn time_first_kernel_in_child(&self, selector: Option<&str>) -> Result<()> {
        let cache = tempfile::tempdir()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--first-kernel").env("TRIGA_CACHE_DIR", cache.path());
        command.args(selector.into_iter().flat_map(|selector| ["--device", selector]));
        let mut milliseconds = || -> Result<f64> {
            let output = command.output()?;
            let parsed = String::from_utf8_lossy(&output.stdout).trim().parse();
            Ok(parsed.map_err(|_| format!("a child process failed: {}", String::from_utf8_lossy(&output.stderr)))?)
        };
        self.print_record(
            "first_kernel",
            1,
            &[("empty_cache_ms", milliseconds()?), ("warm_cache_ms", milliseconds()?)],
        );
        Ok(())
    }
}
