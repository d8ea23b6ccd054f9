//! Interoperation with an external program written with the driver's crate, in each of its configurations.

use std::cell::RefCell;

use crate::adopted::{BUFFER_SIZE, Program, get_configs, make_ramp, submit_slow_work};
use crate::prelude::*;

const FLOAT_COUNT: usize = BUFFER_SIZE / 4;

type Body = fn(&Context, &mut dyn Program, &Device) -> Outcome;

pub fn checks(group: &mut Group) {
    let mut add = |name, body: Body| _ = group.add_as(name, move |cx| run_in_each_config(cx, body));
    add("subword_writes_preserve_adjacent_bytes", subword_writes_preserve_adjacent_bytes);
    add("arrays_do_not_see_later_writes", arrays_do_not_see_later_writes);
    add("replays_do_not_see_later_writes", replays_do_not_see_later_writes);
    add("overlapping_borrows_do_not_race", overlapping_borrows_do_not_race);
    add("an_invalid_index_writes_nothing", an_invalid_index_writes_nothing);
    add("memory_is_not_used_after_its_borrow", memory_is_not_used_after_its_borrow);
    add("kernels_bind_borrowed_memory", kernels_bind_borrowed_memory);
    add("loans_work_in_both_directions", loans_work_in_both_directions);
    add("events_work_in_both_directions", |cx, program, device| program.check_events(cx, device));
    add("wrong_handles_and_ranges_are_rejected", wrong_handles_and_ranges_are_rejected);
    // These count a device's operations, and other checks may adopt the same primary context.
    group
        .add_as("memory_is_read_and_written_in_place", |cx| run_in_each_config(cx, memory_is_read_and_written_in_place))
        .alone();
    group
        .add_as("adopting_again_compiles_nothing", |cx| run_in_each_config(cx, adopting_again_compiles_nothing))
        .alone();
    group.add(lent_memory_is_read_only);
    group.add(a_borrow_rejects_other_memory);
    group.add(a_loan_keeps_its_memory_from_the_pool);
}

/// Runs `body` on a buffer that holds 0, 1, 2 and so on. After every wrapper is dropped, the program's counters must be
/// unchanged and its context usable.
fn run_in_each_config(cx: &Context, body: Body) -> Outcome {
    let configs = get_configs(cx.device.info());
    if configs.is_empty() {
        cx.note("set-ups", "none: the backend has no contexts to adopt");
    }
    configs.iter().try_for_each(|config| {
        let run = || {
            let mut program = (config.start)(cx.device.info())?;
            program.write_buffer(bytemuck::cast_slice(&make_ramp(0.0, FLOAT_COUNT)))?;
            let before = program.get_counters()?;
            let device = program.adopt()?;
            body(cx, &mut *program, &device)?;
            let contents = program.read_buffer()?;
            drop(device);
            cx.equal("the buffer, after the device is dropped", program.read_buffer()?, contents)?;
            program.write_buffer(&[7; BUFFER_SIZE])?;
            cx.equal("the buffer, written by its owner", program.read_buffer()?, [7; BUFFER_SIZE])?;
            cx.same("the program's state", wait_for_counters(&*program, &before)?, before)
        };
        run().map_err(|failure| failure.with_context(config.name))
    })
}

/// Polls the counters for up to 2 s until they equal `expected`. A driver's threads may release finished commands
/// shortly after reporting completion.
fn wait_for_counters(program: &dyn Program, expected: &[(&str, usize)]) -> Outcome<Vec<(&'static str, usize)>> {
    for _ in 0..200 {
        if program.get_counters()? == expected {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    program.get_counters()
}

fn read_floats(program: &dyn Program) -> Outcome<Vec<f32>> {
    Ok(bytemuck::pod_collect_to_vec(&program.read_buffer()?))
}

fn borrow_floats(
    program: &dyn Program,
    device: &Device,
    first: usize,
    shape: impl IntoShape,
) -> Result<ForeignMut<'static, f32>> {
    program.borrow_buffer(device, &Layout::packed(DType::F32, 4 * first as u64, shape), true)?.typed_mut()
}

fn memory_is_read_and_written_in_place(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let mut expected = make_ramp(0.0, FLOAT_COUNT);
    // Neither array ends on a vector boundary, and only the first pair starts on one.
    for (from, to) in [(64, 256), (3, 517)] {
        let input = program
            .borrow_buffer(device, &Layout::packed(DType::F32, 4 * from as u64, [3, 7]), false)?
            .typed::<f32>()?;
        let mut output = borrow_floats(program, device, to, [3, 7])?;
        submit_slow_work(device)?;
        let profiler = device.start_profile();
        output.write(&(input.array() * 2.0))?;
        drop((input, output));
        (0..21).for_each(|index| expected[to + index] = 2.0 * expected[from + index]);
        cx.equal(format_args!("from {from} to {to}"), read_floats(program)?, &expected)?;
        let profile = profiler.finish()?;
        let count = |kind| profile.records.iter().filter(|record| record.work.kind() == kind).count();
        verify!(
            count(profile::WorkKind::Kernel) > 0 && count(profile::WorkKind::Copy) == 0,
            "the records are {:#?}",
            profile.records
        );
    }
    Ok(())
}

fn adopting_again_compiles_nothing(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let double = |device: &Device| -> Outcome<u64> {
        let mut memory = borrow_floats(program, device, 0, FLOAT_COUNT)?;
        memory.write(&(memory.array() * 2.0))?.wait()?;
        Ok(device.statistics().kernels_compiled)
    };
    let (compiled, again) = (double(device)?, program.adopt()?);
    cx.same("the device", &again, device)?;
    cx.same("kernels compiled", double(&again)?, compiled)?;
    let on_another_queue = program.adopt_another_queue()?;
    cx.same("kernels inherited", on_another_queue.statistics().kernels_compiled, compiled)?;
    cx.same("kernels compiled for another queue", double(&on_another_queue)?, compiled)?;
    cx.equal(
        "values",
        read_floats(program)?,
        make_ramp(0.0, FLOAT_COUNT).iter().map(|value| 8.0 * value).collect::<Vec<_>>(),
    )
}

fn subword_writes_preserve_adjacent_bytes(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let mut expected = vec![0xAA; BUFFER_SIZE];
    program.write_buffer(&expected)?;
    let values = Array::from_slice(device, &[1u8, 2, 3, 4, 5, 6])?;
    for offset in [256, 513] {
        program
            .borrow_buffer(device, &Layout::packed(DType::U8, offset as u64, 6), true)?
            .typed_mut()?
            .write(&values)?;
        expected[offset..][..6].copy_from_slice(&[1, 2, 3, 4, 5, 6]);
    }
    let strided =
        |strides: [i64; 2]| Layout { strides: Some(strides.into()), ..Layout::packed(DType::U8, 768, [2, 3]) };
    let values = values.reshape([2, 3]);
    program.borrow_buffer(device, &strided([1, 3]), true)?.typed_mut()?.write(&values)?;
    expected[768..][..8].copy_from_slice(&[1, 4, 0xAA, 2, 5, 0xAA, 3, 6]);
    for strides in [[0, 1], [2, 1], [-1, 1]] {
        let written = program.borrow_buffer(device, &strided(strides), true)?.typed_mut()?.write(&values);
        cx.refuses(written, ErrorKind::Argument, &["strides overlap"])?;
    }
    cx.equal("bytes", program.read_buffer()?, expected)
}

fn arrays_do_not_see_later_writes(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let mut memory = borrow_floats(program, device, 0, [2, 2])?;
    let before_write = memory.array() * 2.0;
    memory.write(&(memory.array() + memory.array().t()))?;
    let (pending, evaluated) = (memory.array() * 2.0, memory.array().reshape([4]));
    evaluated.eval()?;
    memory.release()?;
    cx.equal("a write that reads its target", &read_floats(program)?[..5], [0.0, 3.0, 3.0, 6.0, 4.0])?;

    program.write_buffer(&[0xFF; BUFFER_SIZE])?;
    cx.equal("an expression from before the write", &before_write, [0.0, 2.0, 4.0, 6.0])?;
    cx.equal("an expression that was pending at the end", &pending, [0.0, 6.0, 6.0, 12.0])?;
    cx.equal("a reshape that was evaluated before the end", &evaluated, [0.0, 3.0, 3.0, 6.0])
}

fn replays_do_not_see_later_writes(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let memory = RefCell::new(borrow_floats(program, device, 0, [2, 2])?);
    let (captured, ones) = (memory.borrow().array(), Array::from_shape_slice(device, [2, 2], &[1.0f32; 4])?);
    let add = triga::compile(|x: Array<f32>| x + &captured);
    add.call(&ones)?.to_vec()?;
    let written = triga::compile(|x: Array<f32>| memory.borrow_mut().write(&x).map(|_| x)).call(&ones);
    cx.refuses(written, ErrorKind::Argument, &["write to borrowed memory"])?;
    memory.into_inner().release()?.wait()?;

    program.write_buffer(&[0xFF; BUFFER_SIZE])?;
    cx.equal("a replay after the borrow", add.call(&ones)?, [1.0, 2.0, 3.0, 4.0])
}

fn overlapping_borrows_do_not_race(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let (mut target, source) =
        (borrow_floats(program, device, 0, FLOAT_COUNT)?, borrow_floats(program, device, 0, FLOAT_COUNT)?);
    let pending = source.array() * 2.0;
    target.write(&source.array().flip(0))?;
    let mut expected = make_ramp(0.0, FLOAT_COUNT);
    cx.equal("an expression of the other borrow", &pending, Vec::from_iter(expected.iter().map(|x| 2.0 * x)))?;
    expected.reverse();
    cx.equal("the other borrow", source.array(), &expected)?;

    let mut shifted = borrow_floats(program, device, 1, FLOAT_COUNT - 1)?;
    shifted.write(&borrow_floats(program, device, 0, FLOAT_COUNT - 1)?.array())?;
    expected.copy_within(..FLOAT_COUNT - 1, 1);
    cx.equal("the buffer", read_floats(program)?, expected)?;

    let kernel = device.kernel(include_str!("copy.wgsl"), "main")?;
    let launch = device.queue().launch(&kernel).bind("output", &mut target).bind("input", &source);
    cx.refuses(launch.threads([FLOAT_COUNT]).submit(), ErrorKind::Argument, &["same memory"])
}

fn an_invalid_index_writes_nothing(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let (x, mut memory) = (Array::from_slice(device, &[7.0f32, 8.0, 9.0])?, borrow_floats(program, device, 0, 3)?);
    let bad = x.gather(&Array::from_slice(device, &[1, 99, 2])?);
    cx.refuses(memory.write(&bad), ErrorKind::Index, &["index 99"])?;
    cx.equal("after a bad index", read_floats(program)?, make_ramp(0.0, FLOAT_COUNT))?;
    memory.write(&x.gather(&Array::from_slice(device, &[2, 1, 0])?))?;
    cx.equal("after good indices", &read_floats(program)?[..4], [9.0, 8.0, 7.0, 3.0])
}

fn memory_is_not_used_after_its_borrow(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let kernel = device.kernel(include_str!("copy.wgsl"), "main")?;
    let (mut memory, mut output) = (borrow_floats(program, device, 0, 4)?, Array::<f32>::zeros(device, 4)?);
    let launch = || device.queue().launch(&kernel).threads([4]);

    let input = memory.array();
    let bound = launch().bind("input", &input).bind("output", &mut output);
    memory.write(&Array::ones(device, 4)?)?;
    cx.refuses(bound.submit(), ErrorKind::Argument, &["`input`", "written after"])?;

    let input = memory.array();
    let (loan, bound) = (input.lend()?, launch().bind("input", &input).bind("output", &mut output));
    memory.release()?;
    cx.refuses(bound.submit(), ErrorKind::Argument, &["borrow has ended"])?;
    cx.refuses(device.queue().read_vec::<f32>(loan.memory(), 0, 4), ErrorKind::Argument, &["borrow has ended"])?;
    cx.equal("the array", input, [1.0; 4])
}

fn kernels_bind_borrowed_memory(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let negate = device.kernel(include_str!("negate.wgsl"), "main")?;
    let launch =
        |memory: &mut ForeignMut<'_, f32>| device.queue().launch(&negate).bind("values", memory).threads([64]).submit();
    let mut memory = borrow_floats(program, device, 64, 5)?;
    let before = memory.array();
    launch(&mut memory)?;
    drop(memory);
    let mut expected = make_ramp(0.0, FLOAT_COUNT);
    expected[64..69].iter_mut().for_each(|value| *value = -*value);
    cx.equal("the buffer", read_floats(program)?, expected)?;
    cx.equal("an array from before the launch", &before, make_ramp(64.0, 5))?;
    cx.refuses(launch(&mut borrow_floats(program, device, 1, 5)?), ErrorKind::Argument, &["starts at a multiple of"])
}

fn loans_work_in_both_directions(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    let mut x = Array::from_slice(device, &[1.0f32, 2.0, 3.0, 4.0])?;
    let unchanged = x.clone();
    submit_slow_work(device)?;
    program.copy_loan(&x.lend_mut()?)?;
    program.copy_loan(&(&x * 2.0).lend()?)?;
    cx.equal("what the owner copied out", &read_floats(program)?[..5], [0.0, 2.0, 4.0, 6.0, 4.0])?;
    cx.equal("what the owner copied in", &x, [0.0, 1.0, 2.0, 3.0])?;
    cx.equal("a clone from before the loan", &unchanged, [1.0, 2.0, 3.0, 4.0])
}

fn wrong_handles_and_ranges_are_rejected(cx: &Context, program: &mut dyn Program, device: &Device) -> Outcome {
    program.check_handles(cx, device)?;
    let borrow = |offset, len: usize| program.borrow_buffer(device, &Layout::packed(DType::F32, offset, len), true);
    cx.refuses(borrow(2, 4), ErrorKind::Argument, &["misaligned"])?;
    // CUDA reports only the end of its pool's allocation, so the range must exceed that.
    cx.refuses(borrow(256, 1 << 28), ErrorKind::Argument, &["bytes"])?;
    let zeros = |dtype, len: usize| DynArray::zeros(device, dtype, len);
    cx.refuses(borrow(0, 4)?.write(&zeros(DType::F32, 5)?), ErrorKind::Shape, &["[5]", "[4]"])?;
    cx.refuses(borrow(0, 4)?.write(&zeros(DType::I32, 4)?), ErrorKind::Type, &["i32", "f32"])?;
    let mut read_only = program.borrow_buffer(device, &Layout::packed(DType::F32, 0, 4), false)?;
    cx.refuses(read_only.write(&zeros(DType::F32, 4)?), ErrorKind::Argument, &["for reading"])?;
    cx.equal("the buffer", read_floats(program)?, make_ramp(0.0, FLOAT_COUNT))
}

fn lent_memory_is_read_only(cx: &Context) -> Outcome {
    struct Lent(Loan<'static>);

    impl Bindable for Lent {
        fn readable(&self) -> Result<Contents<'_>> {
            Ok(Contents::new(self.0.memory(), DType::F32, 2))
        }

        fn writable(&mut self) -> Result<Contents<'_>> {
            self.readable()
        }
    }

    let (x, negate) = (Array::from_slice(&cx.device, &[1.0f32, 2.0])?, include_str!("negate.wgsl"));
    let (mut lent, negate) = (Lent(x.lend()?), cx.device.kernel(negate, "main")?);
    let launch = cx.device.queue().launch(&negate).bind("values", &mut lent).threads([2]);
    cx.refuses(launch.submit(), ErrorKind::Argument, &["can only be read"])?;
    cx.equal("the array", x, [1.0, 2.0])
}

fn a_borrow_rejects_other_memory(cx: &Context) -> Outcome {
    let layout = Layout::packed(DType::F32, 0, 4);
    [cx.device.clone(), cx.fresh_device()?].iter().try_for_each(|owner| {
        let borrowed = DynForeign::new(&cx.device, &layout, 16, true, |bytes| owner.allocate(bytes.end));
        cx.refuses(borrowed, ErrorKind::Argument, &["foreign memory"])
    })
}

fn a_loan_keeps_its_memory_from_the_pool(cx: &Context) -> Outcome {
    let in_use = || cx.device.statistics().pool.in_use;
    let before = in_use();
    let loan = Array::from_slice(&cx.device, &make_ramp(0.0, FLOAT_COUNT))?.lend()?;
    verify!(in_use() >= before + BUFFER_SIZE as u64, "the memory went back to the pool with its array");
    drop(loan);
    cx.same("bytes in use after the loan", in_use(), before)
}
