//! Runs cases one at a time, and reports the case that panics or exceeds a limit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::Debug;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use fastrand::Rng;

const MAX_HEAP_BYTES: usize = 1 << 30;
const CASE_TIMEOUT: Duration = Duration::from_secs(30);
/// Smaller than any platform's default, to detect unbounded recursion on the caller's stack.
const STACK_BYTES: usize = 1 << 20;

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: CappedAllocator = CappedAllocator;

/// Blocks a thread that exceeds `MAX_HEAP_BYTES`, so that [`run_cases`] can report the case.
struct CappedAllocator;

// SAFETY: `System` allocates and frees all memory.
unsafe impl GlobalAlloc for CappedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if HEAP_BYTES.fetch_add(layout.size(), Relaxed) + layout.size() > MAX_HEAP_BYTES {
            loop {
                thread::sleep(CASE_TIMEOUT);
            }
        }
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Runs `check` on `count` cases from `generate`. `check` returns whether the case was accepted. Requires both accepted
/// and rejected cases, to verify the generator's coverage.
pub fn run_cases<T: Debug>(count: u64, generate: impl Fn(&mut Rng) -> T + Sync, check: impl Fn(&T) -> bool + Sync) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let count = count * env::var("TRIGA_FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().expect("a number of rounds"));
    let (sender, receiver) = mpsc::sync_channel(0);
    let (generate, check) = (&generate, &check);
    let run_all = move || {
        let run_one = |&seed: &u64| {
            let case = generate(&mut Rng::with_seed(seed));
            sender.send(format!("seed {seed}: {case:?}")).expect("the monitor outlives the cases");
            check(&case)
        };
        (0..count).filter(run_one).count() as u64
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run_all).unwrap();
        let (mut case, mut started) = (String::new(), Instant::now());
        loop {
            match receiver.recv_timeout(Duration::from_millis(100)) {
                Ok(next) => (case, started) = (next, Instant::now()),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(_) if HEAP_BYTES.load(Relaxed) > MAX_HEAP_BYTES => exit_with_case("memory limit exceeded", &case),
                Err(_) if started.elapsed() > CASE_TIMEOUT => exit_with_case("timeout", &case),
                Err(_) => {}
            }
        }
        let accepted_count = worker.join().unwrap_or_else(|_| panic!("failed at {case}"));
        println!("{accepted_count} of {count} cases were accepted");
        assert!((1..count).contains(&accepted_count));
    });
}

/// Prints `problem` and `case` without allocating, and aborts, because the worker cannot be stopped or joined.
fn exit_with_case(problem: &str, case: &str) -> ! {
    _ = writeln!(std::io::stderr(), "{problem} at {case}");
    process::abort()
}
