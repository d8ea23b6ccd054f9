//! Solves the heat equation on a periodic square, with a strip of rows and a device for each MPI rank. It checks that
//! the result is the one that a single process gets, bit for bit, and that no heat is lost.
//!
//! On Debian, building needs `libopenmpi-dev` and `libclang-dev`. In this directory:
//!
//! `cargo build --release && mpirun -n 2 target/release/mpi-heat 4096 500`

use std::error::Error;
use std::time::Instant;

use clap::{Parser, value_parser};
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_replace_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use triga::{Array, s};

/// Diffusivity times the time step, over the square of the grid's spacing. The scheme is stable up to 0.25.
const RATE: f32 = 0.2;

/// Solves the 2-D heat equation on the devices that TRIGA_DEVICE names, or else on the best ones.
#[derive(Parser)]
struct Options {
    /// Grid points along each side
    #[arg(default_value_t = 4096, value_parser = value_parser!(u32).range(8..))]
    side: u32,
    /// Time steps
    #[arg(default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    steps: u32,
    /// Print a profile of the first rank
    #[arg(long)]
    profile: bool,
}

/// One explicit step of `u`, whose rows have those of `above` and `below` as neighbours.
fn step(u: &Array<f32>, above: Array<f32>, below: Array<f32>) -> Array<f32> {
    u + RATE * (above + below + u.roll(1, 1) + u.roll(-1, 1) - 4.0 * u)
}

/// Advances this rank's strip by one step, after exchanging halo rows with its neighbours.
fn step_strip(world: &SimpleCommunicator, u: &Array<f32>) -> triga::Result<Array<f32>> {
    let [previous, next] =
        [-1, 1].map(|offset| world.process_at_rank((world.rank() + offset).rem_euclid(world.size())));
    let mut rows = Array::stack([u.slice(s![-1]), u.slice(s![0])], 0).to_vec()?;
    let (downward, upward) = rows.split_at_mut(u.shape()[1]);
    send_receive_replace_into(downward, &next, &previous);
    send_receive_replace_into(upward, &previous, &next);
    let halo = Array::from_shape_slice(u.device(), [2, u.shape()[1]], &rows)?;
    let padded = Array::concat([&halo.slice(s![..1]), u, &halo.slice(s![1..])], 0);
    Ok(step(u, padded.slice(s![..-2]), padded.slice(s![2..])))
}

fn sum_over_ranks(world: &SimpleCommunicator, local_value: f64) -> f64 {
    let mut sum = 0.0;
    world.all_reduce_into(&local_value, &mut sum, SystemOperation::sum());
    sum
}

fn solve(world: &SimpleCommunicator, Options { side, steps, profile }: Options) -> Result<(), Box<dyn Error>> {
    let (rank, ranks, side) = (world.rank() as usize, world.size() as usize, side as usize);
    if side < ranks {
        return Err(format!("{side} rows are too few for {ranks} ranks").into());
    }
    let rank_on_this_machine = world.split_shared(0).rank() as usize;
    let (device, rows) = (triga::best_for(rank_on_this_machine)?, side * rank / ranks..side * (rank + 1) / ranks);
    println!("rank {rank} has rows {rows:?} of {side}, on {device}");

    // Random numbers depend only on their key and position, so each rank can make its own rows of one square.
    let mut whole = Array::<f32>::random_uniform(&device, [side, side], 0)?;
    let mut u = whole.slice(s![rows.clone()]);
    u.eval()?;
    let initial_heat = sum_over_ranks(world, u.sum().item()?.into());
    // Compiling the kernels is not part of the timing.
    step_strip(world, &u)?.eval()?;
    device.synchronize()?;

    let profiler = (profile && rank == 0).then(|| device.start_profile());
    let start = Instant::now();
    for _ in 0..steps {
        u = step_strip(world, &u)?;
        u.eval()?;
    }
    device.synchronize()?;
    let per_step = start.elapsed() / steps;
    if let Some(profiler) = profiler {
        println!("{}", profiler.finish()?);
    }
    let heat = sum_over_ranks(world, u.sum().item()?.into());

    for _ in 0..steps {
        whole = step(&whole, whole.roll(1, 0), whole.roll(-1, 0));
        whole.eval()?;
    }
    let differences = sum_over_ranks(world, u.not_equal(whole.slice(s![rows])).count_nonzero().item()?.into());
    if rank == 0 {
        println!("{steps} steps, {per_step:.1?} each");
        println!("total heat: {initial_heat:.2} at first, and {heat:.2} at last");
        println!("points that differ from one process's: {differences}");
    }
    if differences > 0.0 || !(0.0..1e-5).contains(&(heat / initial_heat - 1.0).abs()) {
        return Err("the result is not that of one process".into());
    }
    Ok(())
}

fn main() {
    let options = Options::parse();
    let universe = mpi::initialize().expect("MPI starts only here");
    let world = universe.world();
    if let Err(error) = solve(&world, options) {
        eprintln!("rank {}: {error}", world.rank());
        // Returning would leave the other ranks blocked on this one.
        world.abort(1);
    }
}
