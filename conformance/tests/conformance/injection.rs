//! Injects a failure at each backend call in turn: the caller gets an error, no read returns invalid data, and nothing
//! leaks.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use triga_conformance::intercept::{Call, Interceptor, intercept};
use triga_conformance::prelude::*;

pub fn checks(group: &mut Group) {
    for kind in [ErrorKind::Driver, ErrorKind::OutOfMemory, ErrorKind::DeviceLost] {
        group.add_as(format!("{kind:?}"), move |cx| fail_each_call(cx, kind));
    }
}

/// Fails the call at `failing_index`. With `DeviceLost`, also fails every later call.
struct Injector {
    kind: ErrorKind,
    failing_index: usize,
    calls: AtomicUsize,
    failed: OnceLock<Call>,
}

// SAFETY: commands pass through unchanged.
unsafe impl Interceptor for Injector {
    fn before_call(&self, call: Call) -> Result<()> {
        if self.kind == ErrorKind::OutOfMemory && call != Call::Allocate {
            return Ok(());
        }
        let call_index = self.calls.fetch_add(1, SeqCst);
        if call_index == self.failing_index || call_index > self.failing_index && self.kind == ErrorKind::DeviceLost {
            self.failed.get_or_init(|| call);
            return Err(Error::new(self.kind, "injected"));
        }
        Ok(())
    }
}

fn fail_each_call(cx: &Context, kind: ErrorKind) -> Outcome {
    for call_index in 0.. {
        let injector = Arc::new(Injector { kind, failing_index: call_index, calls: 0.into(), failed: OnceLock::new() });
        let outcome = check_recovery(&injector);
        let Some(call) = injector.failed.get() else {
            cx.note("calls", call_index);
            verify!(call_index > 3, "the work makes only {call_index} calls");
            return outcome;
        };
        outcome.map_err(|failure| failure.with_context(format_args!("after failing call {call_index}, {call:?}")))?;
    }
    Ok(())
}

fn check_recovery(injector: &Arc<Injector>) -> Outcome {
    let device = Device::new(intercept(host::Options::default().open()?, injector.clone()));
    // The trace keeps memory for `doubled`, which a failed replay poisons.
    let compiled = triga::compile(|x: Array<u32>| {
        let doubled = x * 2;
        doubled.eval().map(|()| doubled + 1)
    });
    let mut errors = run_workload(&device, &compiled)?;
    errors.extend(device.synchronize().err());
    for error in &errors {
        verify!(error.kind() == injector.kind, "the error has become {error:?}");
    }
    // An allocation failure is first handled by trimming the pool and retrying.
    let must_report = injector.failed.get().is_some() && injector.kind != ErrorKind::OutOfMemory;
    verify!(!must_report || !errors.is_empty(), "the injected failure was not reported");
    if injector.failed.get().is_some() && injector.kind != ErrorKind::DeviceLost {
        let errors = run_workload(&device, &compiled)?;
        verify!(errors.is_empty(), "the device no longer works: {errors:?}");
    }
    drop((compiled, device));
    verify!(Arc::strong_count(injector) == 1, "the backend's device, or one of its queues or fences, has leaked");
    Ok(())
}

const DOUBLE: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { values[id.x] *= 2u; }";

/// Uses every part of `device`, continuing after errors. Returns the errors.
fn run_workload(
    device: &Device,
    compiled: &Compiled<(Array<u32>,), impl Traceable<(Array<u32>,), Output = Array<u32>>>,
) -> Outcome<Vec<Error>> {
    let mut errors = Vec::new();
    let mut check_read = |label: &str, actual: Result<Vec<u32>>, expected: &[u32]| {
        match actual {
            Ok(actual) => verify!(actual == expected, "{label}: read {actual:?} instead of {expected:?}"),
            Err(error) => errors.push(error),
        }
        Ok(())
    };
    let on_two_queues = || {
        let (mut buffer, other) = (Buffer::from_slice(device, &[1u32, 2, 3])?, device.create_queue()?);
        let kernel = device.kernel(DOUBLE, "main")?;
        other.launch(&kernel).bind("values", &mut buffer).threads([3]).submit_timed()?.duration()?;
        device.queue().launch(&kernel).bind("values", &mut buffer).threads([3]).submit()?;
        other.read(&buffer)
    };
    check_read("a buffer", on_two_queues(), &[4, 8, 12])?;

    match Array::from_slice(device, &[3u32, 1, 2]) {
        Ok(array) => {
            let sorted = (&array * 2).sort();
            let shifted = &sorted + sorted.sum();
            let picked = shifted.take(&array.argsort(), 0);
            // A second read must not turn a failure into stale memory.
            for _ in 0..2 {
                check_read("a sort", sorted.to_vec(), &[2, 4, 6])?;
                check_read("a sum", device.profile(|| shifted.to_vec()).and_then(|(values, _)| values), &[14, 16, 18])?;
                check_read("a gather", pollster::block_on(picked.to_vec_async()), &[16, 18, 14])?;
                check_read("a replay", compiled.call(&array).and_then(|result| result.to_vec()), &[7, 3, 5])?;
            }
        }
        Err(error) => errors.push(error),
    }
    Ok(errors)
}
