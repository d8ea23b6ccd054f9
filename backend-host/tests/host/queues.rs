//! Queues run concurrently with the caller and with each other.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use triga_backend_host::{Memory, Options};
use triga_core::backend::{Arguments, Command, Launch, LibraryOp, Matmul, MatrixLayout};
use triga_core::{DType, ErrorKind};

use crate::{Host, as_region, wrap_words};

const GATE: &str = "@group(1) @binding(0) var<storage, read_write> gate: atomic<u32>;
    @compute @workgroup_size(1) fn main() { while atomicLoad(&gate) == 0 {} }";

#[test]
fn commands_wait_for_a_running_kernel_without_blocking_the_caller() {
    let mut host = Host::new(Options::default());
    let (kernel, mut other) = (host.compile(&host.parse_shader(GATE)).unwrap(), host.device.create_queue().unwrap());
    let (open, mut first, mut second, mut upload) = (AtomicU32::new(0), [0; 2], [0; 2], [1u32, 2]);
    let (source, target) = (wrap_words(&mut first), wrap_words(&mut second));
    // SAFETY: everything outlives the wait, and both threads access the gate atomically.
    let (timer, fence) = unsafe {
        let gate = Memory::from_raw(NonNull::from(&open).cast(), 4, Box::new(()));
        let arguments = Arguments::Shader { bindings: &[as_region(&gate)], immediates: &[] };
        let queue = &mut host.queue;
        let timer = queue.submit_timed(&Command::Launch(Launch { kernel: &*kernel, arguments, workgroups: [1; 3] }));
        queue.submit(&Command::Write { source: bytemuck::cast_slice(&upload), target: as_region(&source) }).unwrap();
        other.wait_for(&queue.fence().unwrap()).unwrap();
        other.submit(&Command::Copy { source: as_region(&source), target: as_region(&target) }).unwrap();
        (timer.unwrap(), other.fence().unwrap())
    };
    upload.fill(9);
    assert!(!fence.is_reached().unwrap());
    let opened = std::time::Instant::now();
    open.store(1, Ordering::SeqCst);
    fence.wait().unwrap();
    let span = timer.span().unwrap();
    assert!(span.start + span.duration >= opened);
    assert_eq!(second, [1, 2]);
}

#[test]
fn misaligned_foreign_memory_is_rejected() {
    let mut host = Host::new(Options::default());
    let (kernel, mut words) = (host.compile(&host.parse_shader(GATE)).unwrap(), [1; 2]);
    let memory = wrap_words(&mut words);
    let bindings = &[triga_core::backend::Region { offset: 2, size: 4, ..as_region(&memory) }];
    let launch =
        Launch { kernel: &*kernel, arguments: Arguments::Shader { bindings, immediates: &[] }, workgroups: [1; 3] };
    // SAFETY: the launch is rejected.
    assert_eq!(unsafe { host.queue.submit(&Command::Launch(launch)) }.unwrap_err().kind(), ErrorKind::Argument);
}

#[test]
fn matmul_respects_strides() {
    for (batches, rows, inner, columns) in [(3, 2, 3, 4), (2, 70, 90, 80), (700, 2, 2, 2)] {
        let value = |i: u64| (i % 7) as f32;
        let mut operands: Vec<_> = (0..batches * rows * inner + inner * columns).map(|i| value(i).to_bits()).collect();
        let mut out = vec![0; (batches * rows * columns) as usize];
        let (operands, result) = (wrap_words(&mut operands), wrap_words(&mut out));
        let left = MatrixLayout { offset: 0, strides: [rows * inner, inner, 1] };
        let right = MatrixLayout { offset: 5, strides: [0, 1, inner] };
        let product = LibraryOp::Matmul(Matmul { dtype: DType::F32, batches, rows, inner, columns, left, right });
        let mut host = Host::new(Options::default());
        assert_eq!(host.device.supports_library_op(&product), Some(0));
        // SAFETY: everything outlives the wait.
        unsafe { host.queue.submit(&Command::Library(&product, &[&operands, &operands, &result].map(as_region))) }
            .unwrap();
        host.queue.fence().unwrap().wait().unwrap();
        for (i, &actual) in (0..).zip(&out) {
            let terms = (0..inner).map(|k| value(i / columns * inner + k) * value(5 + k + i % columns * inner));
            assert_eq!(f32::from_bits(actual), terms.sum::<f32>());
        }
    }
}
