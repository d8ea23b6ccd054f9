//! Prices an Asian call option by Monte Carlo. It checks the paths against a closed formula, and that every device of
//! the machine gives the same estimate, to rounding.
//!
//! `cargo run --release --example monte_carlo -- 100000000 --profile`

use std::error::Error;
use std::time::Instant;

use clap::{Parser, value_parser};
use triga::{Array, Device};

const SPOT: f64 = 100.0;
const STRIKE: f64 = 105.0;
/// The interest rate for the option's term of one year.
const INTEREST: f64 = 0.03;
const VOLATILITY: f64 = 0.25;
/// The annual drift of the logarithm of the price.
const DRIFT: f64 = INTEREST - VOLATILITY * VOLATILITY / 2.0;
/// The number of evenly spaced prices in the average.
const DATE_COUNT: usize = 52;

/// The maximum number of paths in memory at once.
const MAX_BATCH_PATHS: u64 = 1 << 19;
/// The maximum number of paths on which the devices are compared.
const MAX_COMPARED_PATHS: u64 = 1 << 16;

/// Prices an Asian option on the device that TRIGA_DEVICE names, or else on the best one.
#[derive(Parser)]
struct Options {
    /// The number of simulated price paths
    #[arg(default_value_t = 1 << 24, value_parser = value_parser!(u64).range(1000..))]
    paths: u64,
    /// The random seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Print a profile
    #[arg(long)]
    profile: bool,
}

/// A price, and its standard error.
struct Estimate {
    price: f64,
    error: f64,
}

/// Returns the discounted payoffs of `paths` paths, on the arithmetic and on the geometric average of their prices.
fn compute_payoffs(device: &Device, paths: usize, key: u64) -> triga::Result<[Array<f32>; 2]> {
    let interval = 1.0 / DATE_COUNT as f64;
    let shocks = Array::<f32>::random_normal(device, [DATE_COUNT, paths], key)?;
    let growth = (shocks * (VOLATILITY * interval.sqrt()) + DRIFT * interval).cumulative_sum(0);
    let averages = [growth.exp().mean_axis(0), growth.mean_axis(0).exp()];
    Ok(averages.map(|average| (average * SPOT - STRIKE).maximum(0.0) * (-INTEREST).exp()))
}

/// Estimates the two options. The random numbers depend only on the seed, and not on the device.
fn simulate(device: &Device, paths: u64, seed: u32) -> triga::Result<[Estimate; 2]> {
    let mut batches = Vec::new();
    for batch in 0..paths.div_ceil(MAX_BATCH_PATHS) {
        let key = u64::from(seed) << 32 | batch;
        let payoffs = compute_payoffs(device, (paths - batch * MAX_BATCH_PATHS).min(MAX_BATCH_PATHS) as usize, key)?;
        let moments = payoffs.map(|payoff| [payoff.sum(), payoff.square().sum()]);
        // The download starts now and is awaited later, so that the device is never idle.
        batches.push(Array::stack(moments.as_flattened(), 0).to_vec_async());
    }
    let mut means = [0.0; 4];
    for batch in batches {
        means.iter_mut().zip(pollster::block_on(batch)?).for_each(|(mean, sum)| *mean += f64::from(sum) / paths as f64);
    }
    let estimate =
        |price: f64, square: f64| Estimate { price, error: ((square - price * price) / paths as f64).sqrt() };
    Ok([estimate(means[0], means[1]), estimate(means[2], means[3])])
}

/// The geometric average is log-normal, so its option has a formula like Black and Scholes's.
fn compute_exact_geometric_price() -> f64 {
    let n = DATE_COUNT as f64;
    let mean = DRIFT * (n + 1.0) / (2.0 * n);
    let deviation = VOLATILITY * ((n + 1.0) * (2.0 * n + 1.0) / 6.0).sqrt() / n;
    let normal = |x: f64| libm::erfc(-x / 2f64.sqrt()) / 2.0;
    let margin = ((SPOT / STRIKE).ln() + mean) / deviation;
    let forward = SPOT * (mean + deviation * deviation / 2.0).exp();
    (-INTEREST).exp() * (forward * normal(margin + deviation) - STRIKE * normal(margin))
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { paths, seed, profile } = Options::parse();
    let device = triga::best()?;
    println!("{paths} paths of {DATE_COUNT} dates, on {device}");
    // Compiling the kernels is not part of the timing.
    simulate(&device, paths.min(MAX_BATCH_PATHS + paths % MAX_BATCH_PATHS), seed)?;

    let profiler = profile.then(|| device.start_profile());
    let start = Instant::now();
    let [arithmetic, geometric] = simulate(&device, paths, seed)?;
    let time = start.elapsed();
    println!("{time:.1?}, {:.1} million paths/s", paths as f64 / time.as_secs_f64() / 1e6);
    if let Some(profiler) = profiler {
        println!("{}", profiler.finish()?);
    }

    let exact = compute_exact_geometric_price();
    println!("arithmetic average: {:.4} +- {:.4}", arithmetic.price, arithmetic.error);
    println!("geometric average:  {:.4} +- {:.4}, and exactly {exact:.4}", geometric.price, geometric.error);
    if !(0.0..5.0 * geometric.error).contains(&(geometric.price - exact).abs()) {
        return Err("the estimate is too far from the exact price".into());
    }

    let paths = paths.min(MAX_COMPARED_PATHS);
    let [expected, _] = simulate(&device, paths, seed)?;
    println!("with {paths} paths on every device:");
    for entry in triga::devices().found {
        let [Estimate { price, .. }, _] = simulate(&entry.open()?, paths, seed)?;
        println!("  {price:.6} on {}", entry.selector());
        if !(0.0..1e-5).contains(&(price / expected.price - 1.0).abs()) {
            return Err("the devices differ by more than rounding".into());
        }
    }
    Ok(())
}
