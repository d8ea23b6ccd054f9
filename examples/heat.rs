//! Solves the heat equation on a periodic square, and checks the result against the exact decay of its waves.
//!
//! `TRIGA_DEVICE=opencl cargo run --release --example heat -- 2048 1000 --profile`

use std::error::Error;
use std::f64::consts::{PI, TAU};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Parser, value_parser};
use triga::{Array, Device};

/// Diffusivity times the time step, over the square of the grid's spacing. The scheme is stable up to 0.25.
const RATE: f32 = 0.2;

/// Solves the 2-D heat equation on the device that TRIGA_DEVICE names, or else on the best one.
#[derive(Parser)]
struct Options {
    /// Grid points along each side
    #[arg(default_value_t = 1024, value_parser = value_parser!(u32).range(8..))]
    side: u32,
    /// Time steps
    #[arg(default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    steps: u32,
    /// The output file for the image of the final temperature
    #[arg(long, default_value = "heat.png")]
    png: PathBuf,
    /// Print a profile
    #[arg(long)]
    profile: bool,
    /// Write a trace for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

/// One explicit step. The four shifts and the arithmetic fuse into one kernel.
fn step(u: &Array<f32>) -> Array<f32> {
    let neighbours = u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1);
    u + RATE * (neighbours - 4.0 * u)
}

/// Returns the exact temperature after `steps` steps: three standing waves, each with its own decay factor per step.
fn compute_exact_solution(device: &Device, side: u32, steps: u32) -> triga::Result<Array<f32>> {
    let mut u = Array::zeros(device, [side as usize; 2])?;
    // The short wave decays quickly at any size, so that a no-op step would fail the check.
    for (row_periods, column_periods) in [(1, 2), (4, 3), (side / 8, side / 8)] {
        let wave = |periods: u32| Array::<f32>::linspace_open(device, 0.0, TAU * f64::from(periods), side as usize);
        let decay = |periods: u32| 4.0 * f64::from(RATE) * (PI * f64::from(periods) / f64::from(side)).sin().powi(2);
        let amplitude = (1.0 - decay(row_periods) - decay(column_periods)).powf(steps.into()) / 3.0;
        u += wave(row_periods)?.sin().expand_dims(1) * wave(column_periods)?.cos() * amplitude;
    }
    Ok(u)
}

/// Saves `u` as an image, with cold as blue and hot as red.
fn save_png(u: &Array<f32>, path: &Path) -> Result<(), Box<dyn Error>> {
    let heat = u / u.abs().max();
    let colours = Array::stack([1.0 + heat.minimum(0.0), 1.0 - heat.abs(), 1.0 - heat.maximum(0.0)], -1);
    let file = File::create(path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    let mut encoder = png::Encoder::new(file, u.shape()[1] as u32, u.shape()[0] as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&(colours * 255.0).cast::<u8>().to_vec()?)?;
    Ok(writer.finish()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { side, steps, png, profile, trace } = Options::parse();
    let device = triga::best()?;
    println!("{side} x {side} points, {steps} steps, on {device}");

    let mut u = compute_exact_solution(&device, side, 0)?;
    u.eval()?;
    println!("kernels a step: {}", step(&u).explain()?.kernels().len());
    // Compiling the kernel is not part of the timing.
    step(&u).eval()?;
    device.synchronize()?;

    let profiler = (profile || trace.is_some()).then(|| device.start_profile());
    let start = Instant::now();
    for _ in 0..steps {
        u = step(&u);
        u.eval()?;
    }
    device.synchronize()?;
    let per_step = start.elapsed() / steps;
    let bytes = 2 * u.len() * size_of::<f32>();
    println!("{per_step:.1?} a step, {:.1} GB/s", bytes as f64 / per_step.as_secs_f64() / 1e9);

    if let Some(profiler) = profiler {
        let recorded = profiler.finish()?;
        println!("{recorded}");
        if let Some(path) = trace {
            recorded.write_perfetto(&path)?;
            println!("wrote {}", path.display());
        }
    }

    let error = (&u - compute_exact_solution(&device, side, steps)?).abs().max().item()?;
    println!("largest error: {error:.1e}");
    if error.is_nan() || error > 1e-3 {
        return Err("the result is not the exact solution".into());
    }
    save_png(&u, &png)?;
    println!("wrote {}", png.display());
    Ok(())
}
