//! A workload of adjustable duration, whose result the host computes quickly.

use std::time::Duration;

use crate::prelude::*;

/// The maximum number of times that work is doubled to reach a duration.
const MAX_DOUBLINGS: usize = 20;

#[derive(Clone)]
pub struct Spin {
    kernel: Kernel,
    pub rounds: u32,
    pub threads: usize,
    max_rounds: u32,
}

impl Spin {
    /// Creates a workload of negligible duration.
    pub fn new(device: &Device) -> Result<Self> {
        let kernel = device.kernel(include_wgsl!("spin.wgsl"), "main")?;
        let max_rounds = device.capabilities().limits.loop_iterations.map_or(1 << 26, |max| max / 2);
        Ok(Self { kernel, rounds: 3, threads: 1024, max_rounds })
    }

    /// Creates a workload that is measured to take at least `milliseconds`.
    pub fn with_min_duration(device: &Device, milliseconds: u64) -> Outcome<Self> {
        let mut spin = Self { rounds: 64, ..Self::new(device)? };
        for _ in 0..MAX_DOUBLINGS {
            if spin.measure_duration(device)? >= Duration::from_millis(milliseconds) {
                return Ok(spin);
            }
            spin = spin.scale_work(2);
        }
        Err(Failure::new(format_args!(
            "{} threads of {} rounds are timed at under {milliseconds} ms",
            spin.threads, spin.rounds
        )))
    }

    /// Returns `factor` times the work: more rounds up to `max_rounds`, and otherwise more threads.
    pub fn scale_work(&self, factor: u32) -> Self {
        match self.rounds * factor <= self.max_rounds {
            true => Self { rounds: self.rounds * factor, ..self.clone() },
            false => Self { threads: self.threads * factor as usize, ..self.clone() },
        }
    }

    /// Returns the minimum of three runs, since a first run or a loaded machine only adds time.
    pub fn measure_duration(&self, device: &Device) -> Result<Duration> {
        let (input, mut output) = self.create_buffers(device)?;
        (0..3).try_fold(Duration::MAX, |shortest, _| {
            Ok(shortest.min(self.launch(device.queue(), &input, &mut output).submit_timed()?.duration()?))
        })
    }

    /// Creates an input that counts up from 0, and an output of zeros.
    pub fn create_buffers(&self, device: &Device) -> Result<(Buffer<u32>, Buffer<u32>)> {
        Ok((Buffer::from_slice(device, &self.compute_expected(0))?, Buffer::zeros(device, self.threads)?))
    }

    #[track_caller]
    pub fn launch<'a>(
        &'a self,
        queue: &'a Queue,
        input: &'a Buffer<u32>,
        output: &'a mut Buffer<u32>,
    ) -> LaunchBuilder<'a> {
        let launch = queue.launch(&self.kernel).bind("input", input).bind("output", output);
        launch.set("rounds", self.rounds).threads([self.threads])
    }

    /// Returns the expected result of applying `launches` consecutive launches to the input of
    /// [`create_buffers`](Self::create_buffers).
    pub fn compute_expected(&self, launches: u64) -> Vec<u32> {
        let apply = |(factor, term): (u32, u32), state: u32| state.wrapping_mul(factor).wrapping_add(term);
        let compose = |outer: (u32, u32), inner: (u32, u32)| (outer.0.wrapping_mul(inner.0), apply(outer, inner.1));
        let (mut all, mut power, mut steps) = ((1, 0), (1664525, 1013904223), launches * u64::from(self.rounds));
        while steps > 0 {
            all = if steps % 2 == 1 { compose(power, all) } else { all };
            (power, steps) = (compose(power, power), steps / 2);
        }
        (0..self.threads as u32).map(|state| apply(all, state)).collect()
    }
}
