//! Backend-specific tests, for each shader translation path. The conformance suite covers the rest.

use std::ptr::NonNull;
use std::time::Instant;

use triga_core::backend::{Arguments, Command, HostMemory, Launch, RawBuffer, RawDevice, RawQueue, Region};
use triga_core::shader::Shader;
use triga_core::{DiskCache, ErrorKind};
use wgpu::Features;

use crate::adapter::ADAPTERS;
use crate::{device, device_descriptor};

/// Opens devices with every feature, without SPIR-V passthrough or inline timestamps, and with no features.
fn create_fixtures() -> impl Iterator<Item = Fixture> {
    let adapter = ADAPTERS.first().expect("the tests need a Vulkan, Metal or DirectX 12 driver");
    let (full, mut translated) = (device_descriptor(adapter), device_descriptor(adapter));
    translated.required_features.remove(Features::PASSTHROUGH_SHADERS | crate::capabilities::INLINE_TIMESTAMPS);
    [full, translated, wgpu::DeviceDescriptor::default()].into_iter().map(|descriptor| {
        let (raw, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        // SAFETY: the tests follow the design rules.
        let (device, queue) = unsafe { device::open(raw.clone(), queue).unwrap().into_parts() };
        Fixture { device, queue, raw }
    })
}

struct Fixture {
    device: Box<dyn RawDevice>,
    queue: Box<dyn RawQueue>,
    raw: wgpu::Device,
}

struct WordBuffer(Box<dyn RawBuffer>, u64);

impl WordBuffer {
    fn as_region(&self) -> Region<'_> {
        self.slice(0, self.1)
    }

    fn slice(&self, start: u64, count: u64) -> Region<'_> {
        Region { buffer: &*self.0, offset: 4 * start, size: 4 * count }
    }
}

impl Fixture {
    fn submit(&mut self, command: Command<'_>) {
        // SAFETY: the tests keep to the design rules, and their shaders are checked.
        unsafe { self.queue.submit(&command) }.unwrap();
    }

    fn upload_words(&mut self, words: &[u32]) -> WordBuffer {
        let buffer = self.device.allocate(size_of_val(words).next_multiple_of(16) as u64).unwrap();
        let uploaded = WordBuffer(buffer, words.len() as u64);
        self.submit(Command::Write { source: bytemuck::cast_slice(words), target: uploaded.as_region() });
        uploaded
    }

    fn download_words(&mut self, source: Region<'_>) -> Vec<u32> {
        let mut words = vec![0; source.size as usize / 4];
        let target = HostMemory(NonNull::from(bytemuck::cast_slice_mut(&mut words)));
        self.submit(Command::Download { source, target });
        self.queue.fence().unwrap().wait().unwrap();
        words
    }

    /// Runs a shader, and reads its last binding.
    fn run_shader(
        &mut self,
        source: &str,
        bindings: &[Region<'_>],
        immediates: &[u32],
        workgroups: [u32; 3],
    ) -> Vec<u32> {
        let shader = Shader::parse(source, "main", self.device.capabilities()).unwrap();
        let kernel = self.device.compile(&shader, &DiskCache::default()).unwrap();
        let arguments = Arguments::Shader { bindings, immediates: bytemuck::cast_slice(immediates) };
        self.submit(Command::Launch(Launch { kernel: &*kernel, arguments, workgroups }));
        self.download_words(*bindings.last().unwrap())
    }
}

#[test]
fn accesses_out_of_range_read_zero_and_write_nothing() {
    for mut fixture in create_fixtures() {
        let (input, counters, out) =
            (fixture.upload_words(&[5, 6, 7, 8]), fixture.upload_words(&[9; 4]), fixture.upload_words(&[99; 12]));
        let bindings = [input.slice(0, 3), input.slice(0, 0), counters.slice(0, 1), out.slice(0, 10)];
        fixture.run_shader(include_str!("bounds.wgsl"), &bindings, &[3], [1; 3]);
        assert_eq!(fixture.download_words(out.as_region()), [7, 0, 3, 0, 0, 0, 9, 0, 4, 0, 99, 99]);
        assert_eq!(fixture.download_words(counters.as_region()), [10, 9, 9, 9]);
    }
}

#[test]
fn split_and_reshaped_grids_have_correct_ids() {
    for mut fixture in create_fixtures() {
        for grid in [[65_537, 1, 1], [65_536, 2, 1], [1, 1, 65_540]] {
            let count = grid.iter().product::<u32>() as usize;
            let out = fixture.upload_words(&vec![0; count + 1]);
            let visits = fixture.run_shader(include_str!("grid.wgsl"), &[out.as_region()], &[], grid);
            assert_eq!((visits.iter().position(|&n| n != 1), visits[count]), (Some(count), 0), "{grid:?}");
        }
    }
}

#[test]
fn arithmetic_is_not_simplified() {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    for mut fixture in create_fixtures() {
        let input = fixture.upload_words(&[0.3, inf, -0.0, nan, 1.0 + f32::EPSILON].map(f32::to_bits));
        let out = fixture.upload_words(&[0; 7]);
        let actual =
            fixture.run_shader(include_str!("floats.wgsl"), &[input.as_region(), out.as_region()], &[], [1; 3]);
        let actual: Vec<_> = actual.into_iter().map(f32::from_bits).collect();
        assert_eq!(format!("{actual:?}"), format!("{:?}", [0.0, nan, nan, 0.0, 1.0, 0.0, 1.0]));
    }
}

#[test]
fn f64_rounds_to_even_and_keeps_the_sign_of_zero() {
    let values = [1.5, 2.5, -0.3, -0.0, 0.3, -7.5, 4503599627370495.5, 1e300, f64::NEG_INFINITY];
    for mut fixture in create_fixtures().filter(|fixture| fixture.device.capabilities().f64) {
        let pairs = fixture.upload_words(bytemuck::cast_slice(&values.map(|x| [x, x])));
        let actual =
            fixture.run_shader(include_str!("rounding.wgsl"), &[pairs.as_region()], &[], [values.len() as u32, 1, 1]);
        let (actual, expected) =
            (bytemuck::pod_collect_to_vec::<_, [f64; 2]>(&actual), values.map(|x| [x.round_ties_even(), x.trunc()]));
        assert_eq!(format!("{actual:?}"), format!("{expected:?}"));
    }
}

#[test]
fn bit_functions_take_64_bit_integers() {
    let values: [i64; 6] = [0, -1, 1 << 40, 0x0123_4567_89ab_cdef, -0x7654_3210_0000, 0x50];
    let results = values.map(|x| {
        let first_trailing = if x == 0 { -1 } else { x.trailing_zeros().into() };
        let [ones, leading, trailing] = [x.count_ones(), x.leading_zeros(), x.trailing_zeros()].map(i64::from);
        let first_leading = 63 - i64::from((x ^ (x >> 63)).leading_zeros());
        let inserted = x & !(0xfff << 28) | 0xabc << 28;
        [ones, leading, trailing, first_leading, first_trailing, x.reverse_bits(), x << 20 >> 48, inserted]
    });
    for mut fixture in create_fixtures().filter(|fixture| fixture.device.capabilities().int64) {
        let (input, out) = (fixture.upload_words(bytemuck::cast_slice(&values)), fixture.upload_words(&[0; 6 * 16]));
        let actual =
            fixture.run_shader(include_str!("bits.wgsl"), &[input.as_region(), out.as_region()], &[], [6, 1, 1]);
        assert_eq!(actual, bytemuck::cast_slice::<_, u32>(&results));
    }
}

#[test]
fn deeply_nested_branches_are_rejected_or_correct() {
    let mut fixture = create_fixtures().next().unwrap();
    for depth in [60, 74, 120] {
        let tests: String = (0..depth).map(|i| format!("if id == {i}u {{ out[id] = {i}u; return; }}\n")).collect();
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
            @compute @workgroup_size(128) fn main(@builtin(local_invocation_index) id: u32) {{ {tests} }}"
        );
        let shader = Shader::parse(&source, "main", fixture.device.capabilities()).unwrap();
        if let Err(error) = fixture.device.compile(&shader, &DiskCache::default()) {
            assert_eq!((error.kind(), depth), (ErrorKind::Limit, 120), "{error}");
            continue;
        }
        let out = fixture.upload_words(&[999; 128]);
        let expected: Vec<_> = (0..128).map(|id| if id < depth { id } else { 999 }).collect();
        assert_eq!(fixture.run_shader(&source, &[out.as_region()], &[], [1; 3]), expected);
    }
}

#[test]
fn transfers_keep_their_order_in_a_batch() {
    for mut fixture in create_fixtures() {
        let large: Vec<u32> = (0..5 << 20).collect();
        let (a, b) = (fixture.upload_words(&large), fixture.upload_words(&[1, 2, 3, 4]));
        fixture.submit(Command::Copy { source: b.as_region(), target: a.slice(1, 4) });
        fixture.submit(Command::Write { source: &[0; 16], target: b.as_region() });
        fixture.submit(Command::Copy { source: a.slice(1, 4), target: a.slice(6, 4) });
        fixture.submit(Command::Fill { pattern: 7, target: a.slice(67, 2000) });
        fixture.submit(Command::Fill { pattern: 0, target: a.slice(70, 1) });
        let mut expected = large;
        expected[1..10].copy_from_slice(&[1, 2, 3, 4, 5, 1, 2, 3, 4]);
        expected[67..2067].fill(7);
        expected[70] = 0;
        assert!(fixture.download_words(a.as_region()) == expected);
    }
}

#[test]
fn timestamps_are_ordered_and_within_host_time_bounds() {
    for mut fixture in create_fixtures() {
        let words = fixture.upload_words(&[0; 4096]);
        let mut earliest = Instant::now();
        let commands = [Command::Marker, Command::Fill { pattern: 1, target: words.as_region() }];
        // SAFETY: the buffer outlives the commands.
        let time = |index: usize| unsafe { fixture.queue.submit_timed(&commands[index % 2]) }.unwrap();
        let timers: Vec<_> = (0..300).map(time).collect();
        fixture.queue.fence().unwrap().wait().unwrap();
        let latest = Instant::now();
        for span in timers.iter().map(|timer| timer.span().unwrap()) {
            assert!(earliest <= span.start, "{span:?} starts before {earliest:?}");
            earliest = span.start + span.duration;
        }
        assert!(earliest <= latest);
    }
}

#[test]
fn a_lost_device_is_an_error() {
    for mut fixture in create_fixtures() {
        let _words = fixture.upload_words(&[1, 2]);
        fixture.raw.destroy();
        let wait_result = fixture.queue.fence().and_then(|fence| fence.wait());
        assert_eq!(wait_result.unwrap_err().kind(), ErrorKind::DeviceLost);
        assert_eq!(fixture.device.allocate(16).err().unwrap().kind(), ErrorKind::DeviceLost);
    }
}
