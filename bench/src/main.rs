//! Times Triga on the workloads that its peers are timed on, and prints one JSON line for each case.

mod kernels;
mod measure;
mod reference;
mod workloads;

use std::process::ExitCode;

use clap::Parser;
use triga::{Array, Device};

use crate::measure::{Timing, measure};
use crate::workloads::{Extent, WORKLOADS, Workload};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times Triga on the workloads of docs/performance.md, and checks each result against an f64 reference.
#[derive(Parser)]
struct Options {
    /// The device, such as "cuda" or "opencl:gpu:0" [default: the best]
    #[arg(long, value_name = "SELECTOR")]
    device: Option<String>,
    /// The small, medium and large lengths of vectors, and sides of square matrices
    #[arg(long, value_name = "N,N,N:SIDE,SIDE,SIDE", default_value = "1024,1048576,67108864:32,1024,8192", value_parser = parse_sizes)]
    sizes: Sizes,
    /// Also print each case's kernels and their times, to standard error
    #[arg(long)]
    profile: bool,
    /// Time user kernels, the profiler and the disk cache, instead of the workloads
    #[arg(long)]
    kernels: bool,
    #[arg(long, hide = true)]
    first_kernel: bool,
    /// The workloads to run [default: all]
    #[arg(value_name = "WORKLOAD", ignore_case = true, value_parser = list_workload_names())]
    workloads: Vec<String>,
}

/// The length of a vector and the side of a square matrix, from small to large.
#[derive(Clone)]
struct Sizes(Vec<(usize, usize)>);

fn parse_sizes(text: &str) -> std::result::Result<Sizes, String> {
    let list = |text: &str| -> std::result::Result<Vec<usize>, String> {
        let size =
            |n: &str| n.trim().parse().ok().filter(|&n| n >= 4).ok_or(format!("`{n}` is not a size of at least 4"));
        text.split(',').map(size).collect()
    };
    let (lines, sides) = text.split_once(':').ok_or("expected a colon between the lengths and the sides")?;
    Ok(Sizes(list(lines)?.into_iter().zip(list(sides)?).collect()))
}

fn list_workload_names() -> Vec<&'static str> {
    WORKLOADS.iter().map(|workload| workload.name).chain(["heat_loop", "upload", "download"]).collect()
}

/// The same elements on the host and on the device.
type Inputs<'a> = (Vec<&'a [f32]>, Vec<Array<f32>>);

struct Bench {
    device: Device,
    profile: bool,
    /// Random numbers from 1 to 2, enough for each input of the largest case.
    pool: [Vec<f32>; 3],
}

fn main() -> ExitCode {
    run(Options::parse())
        .map_or_else(|error| (eprintln!("error: {error}"), ExitCode::FAILURE).1, |()| ExitCode::SUCCESS)
}

fn run(
    Options { device: selector, sizes: Sizes(sizes), profile, kernels, first_kernel, workloads }: Options,
) -> Result<()> {
    let device = selector.as_deref().map_or_else(triga::best, triga::select)?;
    if first_kernel {
        return kernels::time_first_kernel(&device);
    }
    if kernels {
        return kernels::run(&device, selector.as_deref());
    }
    let max_len = sizes.iter().map(|&(len, side)| len.max(side * side.max(8))).max().unwrap_or(0);
    let mut rng = fastrand::Rng::with_seed(0);
    let bench = Bench { device, profile, pool: [(); 3].map(|()| (0..max_len).map(|_| 1.0 + rng.f32()).collect()) };
    for name in list_workload_names() {
        if !workloads.is_empty() && !workloads.iter().any(|requested| requested.eq_ignore_ascii_case(name)) {
            continue;
        }
        let workload = WORKLOADS.iter().find(|workload| workload.name == name);
        for (size_class, &(len, side)) in sizes.iter().enumerate() {
            let shape =
                workload.map_or(if name == "heat_loop" { Extent::Square } else { Extent::Vector }, |w| w.extent);
            let shape = shape.shape(size_class, len, side);
            let Timing { us, first_ms } = match (workload, name) {
                (Some(workload), _) => bench.time_expression(workload, &shape),
                (None, "heat_loop") => bench.time_heat_loop(&shape),
                (None, "upload") => bench.time_upload(len),
                (None, _) => bench.time_download(len),
            }
            .map_err(|error| format!("{name} at size {}: {error}", shape[0]))?;
            let (peer, size) = (bench.device.info().backend, shape[0]);
            println!(
                r#"{{"peer": "triga-{peer}", "workload": "{name}", "size": {size}, "us": {us:.2}, "first_ms": {first_ms:.1}}}"#
            );
        }
    }
    Ok(())
}

impl Bench {
    fn make_inputs(&self, count: usize, shape: &[usize]) -> Result<Inputs<'_>> {
        let data: Vec<&[f32]> = self.pool[..count].iter().map(|pool| &pool[..shape.iter().product()]).collect();
        let arrays = data
            .iter()
            .map(|data| Ok(Array::from_slice(&self.device, data)?.reshape(shape)))
            .collect::<Result<Vec<_>>>()?;
        triga::eval(&arrays)?;
        self.device.synchronize()?;
        Ok((data, arrays))
    }

    fn time_step(&self, mut step: impl FnMut() -> triga::Result<()>) -> Result<Timing> {
        let timing = measure(&mut step, || self.device.synchronize())?;
        if self.profile {
            eprintln!("{}", self.device.profile(|| (0..5).try_for_each(|_| step()))?.1);
        }
        Ok(timing)
    }

    fn time_expression(&self, workload: &Workload, shape: &[usize]) -> Result<Timing> {
        let (data, inputs) = self.make_inputs(workload.inputs, shape)?;
        let (mut current, mut kept) = (inputs.clone(), None);
        let timing = self.time_step(|| {
            let result = (workload.array)(&current);
            result.eval()?;
            // As in the peers' loop, a result stays alive until the next one exists.
            if workload.feeds_back {
                current[0] = result
            } else {
                kept = Some(result)
            }
            Ok(())
        })?;
        reference::check_result(&(workload.array)(&inputs).to_vec()?, &(workload.reference)(&data, shape[0]))?;
        Ok(timing)
    }

    fn time_heat_loop(&self, shape: &[usize]) -> Result<Timing> {
        const STEPS: usize = 100;
        let (data, inputs) = self.make_inputs(1, shape)?;
        let steps = triga::compile(|u: Array<f32>| (0..STEPS).fold(u, |u, _| workloads::heat(&u)));
        let mut kept = inputs[0].clone();
        let timing = self.time_step(|| steps.call(&inputs[0]).map(|result| kept = result))?;
        reference::check_result(&kept.to_vec()?, &reference::heat(data[0], shape[0], STEPS))?;
        Ok(timing)
    }

    fn time_upload(&self, len: usize) -> Result<Timing> {
        let data = &self.pool[0][..len];
        let timing =
            self.time_step(|| Array::from_slice(&self.device, data).and_then(|_array| self.device.synchronize()))?;
        self.check_round_trip(data).map(|()| timing)
    }

    fn time_download(&self, len: usize) -> Result<Timing> {
        let (data, inputs) = self.make_inputs(1, &[len])?;
        let timing = self.time_step(|| inputs[0].to_vec().map(|elements| drop(std::hint::black_box(elements))))?;
        self.check_round_trip(data[0]).map(|()| timing)
    }

    fn check_round_trip(&self, data: &[f32]) -> Result<()> {
        let same = Array::from_slice(&self.device, data)?.to_vec()? == data;
        if same { Ok(()) } else { Err("the round trip changed the elements".into()) }
    }
}
