//! The peers' timing method: wall time per iteration, as the median of batches that each end in one wait.

use std::time::Instant;

use triga::Result;

const BATCH_SECONDS: f64 = 0.03;
const BATCHES: usize = 5;
const MAX_ITERATIONS: usize = 1000;

pub struct Timing {
    /// Microseconds for each iteration.
    pub us: f64,
    /// Milliseconds for the first iteration, including compilation.
    pub first_ms: f64,
}

pub fn measure(mut step: impl FnMut() -> Result<()>, wait: impl Fn() -> Result<()>) -> Result<Timing> {
    let mut batch = |iterations: usize| -> Result<f64> {
        let start = Instant::now();
        (0..iterations).try_for_each(|_| step())?;
        wait()?;
        Ok(start.elapsed().as_secs_f64() / iterations as f64)
    };
    let first = batch(1)?;
    batch(3)?;
    let iterations = ((BATCH_SECONDS / batch(3)?) as usize).clamp(1, MAX_ITERATIONS);
    let mut times = (0..BATCHES).map(|_| batch(iterations)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(Timing { us: times[BATCHES / 2] * 1e6, first_ms: first * 1e3 })
}
