//! Solves the acoustic wave equation on a periodic square by a nodal discontinuous Galerkin method, with RK4 in time.
//! It checks the order of convergence against plane waves, and then profiles a large mesh.
//!
//! `cargo run --release --example wave -- 512 100`

use std::array;
use std::error::Error;
use std::f64::consts::{PI, TAU};
use std::time::Instant;

use clap::{Parser, value_parser};
use triga::{Array, Arrays, Device, Fields, s, scope};

/// The degree of the polynomials in an element.
const DEGREE: usize = 3;
/// Nodes along each side of an element.
const NODES: usize = DEGREE + 1;
/// The time step. Elements have unit width, and sound has unit speed.
const DT: f64 = 0.5 / (NODES * NODES) as f64;

/// Solves the 2-D wave equation on the device that TRIGA_DEVICE names, or else on the best one.
#[derive(Parser)]
struct Options {
    /// Elements along each side of the profiled mesh
    #[arg(default_value_t = 512, value_parser = value_parser!(u32).range(8..=2048))]
    side: u32,
    /// Time steps on that mesh
    #[arg(default_value_t = 100, value_parser = value_parser!(u32).range(1..=10_000))]
    steps: u32,
}

/// Each field is indexed by element, and then by the node's row and column.
#[derive(Arrays)]
struct Wave {
    pressure: Array<f32>,
    velocity: [Array<f32>; 2],
}

/// Returns the node coordinates within an element: Chebyshev points from 0 to 1.
fn compute_nodes() -> [f64; NODES] {
    array::from_fn(|i| (1.0 - (PI * i as f64 / DEGREE as f64).cos()) / 2.0)
}

/// Returns the matrix that maps a polynomial's values at the nodes to its derivatives there.
fn compute_derivative_matrix() -> [[f32; NODES]; NODES] {
    let x = compute_nodes();
    let differences = |i: usize| (0..NODES).filter(move |&k| k != i).map(move |k| x[i] - x[k]);
    let entry = |i: usize, j: usize| match i == j {
        true => differences(i).map(f64::recip).sum(),
        false => differences(i).product::<f64>() / differences(j).product::<f64>() / (x[i] - x[j]),
    };
    array::from_fn(|i| array::from_fn(|j| entry(i, j) as f32))
}

/// The matrix that spreads the fluxes at an element's two ends over its nodes: the first and last columns of the inverse
/// mass matrix, which are sums of Legendre polynomials.
fn compute_lift_matrix() -> [[f32; 2]; NODES] {
    let from_far_end = |x: f64| {
        let (mut sum, mut before, mut legendre) = (0.0, 0.0, 1.0);
        for k in (0..=DEGREE).map(|k| k as f64) {
            sum += (2.0 * k + 1.0) * legendre;
            (before, legendre) = (legendre, ((2.0 * k + 1.0) * (2.0 * x - 1.0) * legendre - k * before) / (k + 1.0));
        }
        sum as f32
    };
    compute_nodes().map(|x| [from_far_end(1.0 - x), from_far_end(x)])
}

/// The two faces of each element that one axis crosses.
struct Faces {
    /// The indices of the face nodes in a flattened field, by element, face and node.
    inside: Array<u32>,
    /// The same nodes in the neighbouring elements.
    outside: Array<u32>,
}

struct Mesh {
    derivative: Array<f32>,
    lift: Array<f32>,
    /// The outward normal of each of the two faces.
    normals: Array<f32>,
    faces: [Faces; 2],
    /// The nodes' x and y, as fractions of the square.
    points: [Array<f32>; 2],
}

impl Mesh {
    fn new(device: &Device, side: usize) -> triga::Result<Self> {
        let grid = [side, side, NODES, NODES];
        let indices = Array::<u32>::iota(device, grid)?;
        let faces =
            [(1, s![..., .., 0], s![..., .., -1]), (0, s![..., 0, ..], s![..., -1, ..])].map(|(axis, first, last)| {
                let (first, last) = (indices.slice(first), indices.slice(last));
                let pair = |faces: [&Array<u32>; 2]| Array::stack(faces, 2).reshape((-1, 2, NODES));
                Faces { inside: pair([&first, &last]), outside: pair([&last.roll(1, axis), &first.roll(-1, axis)]) }
            });

        let within = Array::from_slice(device, &compute_nodes().map(|x| x as f32))?;
        let line = (Array::<f32>::iota(device, [side, 1])? + within) / side as f32;
        let points = [[1, side, 1, NODES], [side, 1, NODES, 1]]
            .map(|shape| line.reshape(shape).broadcast_to(grid).reshape((-1, NODES, NODES)));
        Ok(Self {
            derivative: Array::from_shape_slice(device, [NODES, NODES], compute_derivative_matrix().as_flattened())?,
            lift: Array::from_shape_slice(device, [NODES, 2], compute_lift_matrix().as_flattened())?,
            normals: Array::from_shape_slice(device, [2, 1], &[-1.0, 1.0])?,
            faces,
            points,
        })
    }

    /// The rate of change: `p' = -div v` and `v' = -grad p` within elements, with upwind fluxes between them.
    fn compute_time_derivative(&self, wave: &Wave) -> Wave {
        let [(pressure_x, velocity_x), (pressure_y, velocity_y)] = [0, 1].map(|axis| {
            let (pressure, velocity, faces) = (&wave.pressure, &wave.velocity[axis], &self.faces[axis]);
            let jump = |field: &Array<f32>| field.ravel().gather(&faces.inside) - field.ravel().gather(&faces.outside);
            let differentiate = |field| Array::einsum(["xi,eyi->eyx", "yi,eix->eyx"][axis], [&self.derivative, field]);
            let lift = |flux: &Array<f32>| Array::einsum(["xf,efy->eyx", "yf,efx->eyx"][axis], [&self.lift, flux]);

            let flux = scope("flux", || 0.5 * (&self.normals * jump(velocity) - jump(pressure)));
            let surface = scope("surface", || (lift(&flux), -lift(&(&self.normals * &flux))));
            let volume = scope("volume", || (differentiate(velocity), differentiate(pressure)));
            surface.minus(&volume)
        });
        Wave { pressure: pressure_x + pressure_y, velocity: [velocity_x, velocity_y] }
    }

    fn step(&self, wave: &Wave) -> Wave {
        let k1 = scope("stage 1", || self.compute_time_derivative(wave));
        let k2 = scope("stage 2", || self.compute_time_derivative(&(wave + &k1 * (DT / 2.0))));
        let k3 = scope("stage 3", || self.compute_time_derivative(&(wave + &k2 * (DT / 2.0))));
        let k4 = scope("stage 4", || self.compute_time_derivative(&(wave + &k3 * DT)));
        scope("update", || wave + (k1 + 2.0 * (k2 + k3) + k4) * (DT / 6.0))
    }

    /// Returns a plane wave with `periods` periods along x and y, after it has travelled `distance` times the square's
    /// side.
    fn make_plane_wave(&self, periods: [f64; 2], distance: f64) -> Wave {
        let ([x, y], frequency) = (&self.points, periods[0].hypot(periods[1]));
        let pressure = ((x * periods[0] + y * periods[1] - frequency * distance) * TAU).sin();
        Wave { velocity: periods.map(|periods| &pressure * (periods / frequency)), pressure }
    }
}

/// Returns the root mean square of `computed - exact`.
fn compute_rms_error(computed: &Wave, exact: &Wave) -> triga::Result<f32> {
    (computed - exact).flatten().square().mean().sqrt().item()
}

/// Halves the element size twice, and returns the order of convergence of the last refinement.
fn measure_convergence_order(device: &Device) -> triga::Result<f32> {
    const PERIODS: [f64; 2] = [1.0, -1.0];
    const DISTANCE: f64 = 0.125;
    println!("elements    error  order");
    let (mut coarser, mut order) = (f32::NAN, f32::NAN);
    for side in [4, 8, 16] {
        let mesh = Mesh::new(device, side)?;
        let step = triga::compile(|wave: Wave| mesh.step(&wave));
        let mut wave = mesh.make_plane_wave(PERIODS, 0.0);
        for _ in 0..(DISTANCE * side as f64 / DT).round() as u32 {
            wave = step.call(&wave)?;
        }
        let error = compute_rms_error(&wave, &mesh.make_plane_wave(PERIODS, DISTANCE))?;
        (coarser, order) = (error, (coarser / error).log2());
        let shown = if order.is_nan() { String::new() } else { format!("{order:7.2}") };
        println!("{:8}{error:9.1e}{shown}", side * side);
    }
    Ok(order)
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { side, steps } = Options::parse();
    let device = triga::best()?;
    println!("degree {DEGREE}, on {device}\n");
    let order = measure_convergence_order(&device)?;
    if !(-0.5..0.5).contains(&(order - NODES as f32)) {
        return Err(format!("the order of convergence should be {NODES}").into());
    }

    println!("\n{side} x {side} elements, {steps} steps");
    let mesh = Mesh::new(&device, side as usize)?;
    // The wavelength is a few elements at any size, so that a no-op step would fail the check.
    let periods = [f64::from(side / 8); 2];
    let mut wave = mesh.make_plane_wave(periods, 0.0);
    // The step is traced once, and then replayed. Compiling its kernels is not part of the timing.
    let step = triga::compile(|wave: Wave| mesh.step(&wave));
    step.call(&wave)?;
    device.synchronize()?;

    let start = Instant::now();
    for _ in 0..steps {
        wave = step.call(&wave)?;
    }
    device.synchronize()?;
    let per_step = start.elapsed() / steps;
    println!("{per_step:.1?} a step, {:.1} million nodes/s", wave.pressure.len() as f64 / per_step.as_secs_f64() / 1e6);
    // Scopes that fuse into a later one have no row of their own, unless TRIGA_FUSE=0 is set.
    let (next, profile) = device.profile(|| step.call(&wave))?;
    println!("one more step:\n{profile}");

    let error = compute_rms_error(&next?, &mesh.make_plane_wave(periods, f64::from(steps + 1) * DT / f64::from(side)))?;
    println!("largest error: {error:.1e}");
    if error.is_nan() || error > 1e-3 {
        return Err("the result is not the plane wave".into());
    }
    Ok(())
}
