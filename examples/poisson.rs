//! Solves Poisson's equation on a square by conjugate gradients on a sparse matrix, in f32 and in f64, and checks both
//! against the exact solution.
//!
//! `cargo run --release --example poisson -- 2048 --profile`

use std::error::Error;
use std::time::Instant;

use clap::{Parser, value_parser};
use triga::{Array, Arrays, CsrMatrix, Device, Float};

/// Iterations between convergence checks, because each check waits for the device.
const CHECK_INTERVAL: usize = 10;

/// Solves the 2-D Poisson equation on the device that TRIGA_DEVICE names, or else on the best one.
#[derive(Parser)]
struct Options {
    /// Unknowns along each side
    #[arg(default_value_t = 1024, value_parser = value_parser!(u32).range(16..=16384))]
    side: u32,
    /// Print a profile
    #[arg(long)]
    profile: bool,
}

/// Builds the negated five-point Laplacian on the unit square, with zero boundary values.
fn build_laplacian<T: Float>(device: &Device, side: usize) -> triga::Result<CsrMatrix<T>> {
    let weight = (side as f64 + 1.0).powi(2);
    let entries = (0..side * side).flat_map(|point| {
        let (row, column) = (point / side, point % side);
        let neighbours = [
            (row > 0).then(|| point - side),
            (column > 0).then(|| point - 1),
            (column + 1 < side).then(|| point + 1),
            (row + 1 < side).then(|| point + side),
        ];
        let couplings = neighbours.into_iter().flatten().map(move |other| (point, other, T::of(-weight)));
        couplings.chain([(point, point, T::of(4.0 * weight))])
    });
    CsrMatrix::from_triplets(device, [side * side; 2], entries)
}

/// The state of conjugate gradients. The scalar `residual_squared` stays on the device too, as a 0-d array.
#[derive(Arrays)]
struct SolverState<T: Float> {
    solution: Array<T>,
    residual: Array<T>,
    direction: Array<T>,
    residual_squared: Array<T>,
}

impl<T: Float> SolverState<T> {
    fn new(source: &Array<T>) -> Self {
        let (residual, direction) = (source.clone(), source.clone());
        Self { solution: source.zeros_like(), residual, direction, residual_squared: source.dot(source) }
    }

    fn iterate(self, matrix: &CsrMatrix<T>) -> Self {
        let image = matrix.matvec(&self.direction);
        let step_size = &self.residual_squared / self.direction.dot(&image);
        let residual = self.residual - &step_size * image;
        let residual_squared = residual.dot(&residual);
        Self {
            solution: self.solution + step_size * &self.direction,
            direction: &residual + &residual_squared / self.residual_squared * self.direction,
            residual,
            residual_squared,
        }
    }
}

fn solve<T: Float>(device: &Device, options: &Options) -> Result<(), Box<dyn Error>> {
    let (side, epsilon) = (options.side as usize, T::epsilon().into());
    // The five-point formula is exact for a product of two parabolas. This one is 1 at the centre.
    let x = (Array::<T>::iota(device, side)? + 1.0) / (side as f64 + 1.0);
    let parabola = &x * (T::of(1.0) - &x) * 4.0;
    let exact = parabola.outer(&parabola).ravel();
    let source = ((parabola.expand_dims(1) + &parabola) * 8.0).ravel();

    let matrix = build_laplacian::<T>(device, side)?;
    let round =
        triga::compile(|state: SolverState<T>| (0..CHECK_INTERVAL).fold(state, |state, _| state.iterate(&matrix)));
    let mut state = SolverState::new(&source);
    let threshold = state.residual_squared.item()? * T::of(100.0 * epsilon).powi(2);
    // Compiling the kernels is not part of the timing.
    round.call(&state)?;
    device.synchronize()?;

    let profiler = options.profile.then(|| device.start_profile());
    let (start, mut iterations) = (Instant::now(), 0);
    while state.residual_squared.item()? > threshold {
        if iterations > 20 * side {
            return Err(format!("{} has not converged after {iterations} iterations", T::DTYPE).into());
        }
        state = round.call(&state)?;
        iterations += CHECK_INTERVAL;
    }
    let per_iteration = start.elapsed() / iterations as u32;
    if let Some(profiler) = profiler {
        println!("{}", profiler.finish()?);
    }

    let error: f64 = (state.solution - exact).abs().max().item()?.into();
    println!("{}: {iterations} iterations, {per_iteration:.1?} each, largest error {error:.1e}", T::DTYPE);
    if error.is_nan() || error > 10.0 * side as f64 * epsilon {
        return Err("the result is not the exact solution".into());
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let device = triga::best()?;
    println!("{0} x {0} unknowns, on {device}", options.side);
    solve::<f32>(&device, &options)?;
    if device.capabilities().f64 {
        solve::<f64>(&device, &options)?;
    } else {
        println!("f64: the device has none");
    }
    Ok(())
}
