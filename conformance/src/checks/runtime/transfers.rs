//! Uploads, downloads, copies and fills, of every size and alignment.

use super::spin::Spin;
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(round_trips_work_at_every_size);
    group.add(unaligned_transfers_preserve_adjacent_bytes);
    group.add(fills_take_any_value);
    group.add(an_upload_is_read_before_it_returns);
    group.add(a_host_buffer_waits_for_its_transfers);
    group.add(mismatched_transfers_are_rejected);
}

/// Returns `size` pseudo-random bytes with no repeated sequences, so that a chunk at the wrong offset is detected.
pub fn generate_pattern(size: usize) -> Vec<u8> {
    let mut words = vec![0u64; size.div_ceil(8)];
    let mut state = size as u64;
    for word in &mut words {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        *word = state;
    }
    bytemuck::cast_slice(&words)[..size].to_vec()
}

/// As [`Context::equal`], but fast for long slices that are equal.
#[track_caller]
fn check_bytes_equal(cx: &Context, label: impl std::fmt::Display, actual: &[u8], expected: &[u8]) -> Outcome {
    if actual == expected { Ok(()) } else { cx.equal(label, actual, expected) }
}

fn round_trips_work_at_every_size(cx: &Context) -> Outcome {
    let (device, queue) = (&cx.device, cx.device.queue());
    let largest = if cx.thorough { (100 << 20) + 1 } else { (17 << 20) + 2 };
    // The sizes surround the thresholds at which a transfer is staged, multithreaded, and split into chunks.
    for size in [0, 1, 3, 4, 17, 4096, 65_536, 65_537, 600_001, 2 << 20, (2 << 20) + 1, largest] {
        let bytes = generate_pattern(size);
        let (buffer, mut copy) = (Buffer::from_slice(device, &bytes)?, Buffer::<u8>::zeros(device, size)?);
        check_bytes_equal(cx, format_args!("{size} bytes"), &buffer.to_vec()?, &bytes)?;
        check_bytes_equal(cx, format_args!("{size} zeros"), &copy.to_vec()?, &vec![0; size])?;
        let odd = size.min(1);
        check_bytes_equal(
            cx,
            format_args!("{size} bytes but the first"),
            &queue.read(buffer.slice(odd..)?)?,
            &bytes[odd..],
        )?;
        queue.copy(&buffer, &mut copy).submit()?;
        check_bytes_equal(
            cx,
            format_args!("{size} bytes, copied and awaited"),
            &pollster::block_on(copy.to_vec_async()?)?,
            &bytes,
        )?;

        let (up, mut down) = (HostBuffer::from_slice(device, &bytes)?, HostBuffer::zeros(device, size)?);
        queue.fill(&mut copy, 1).submit()?;
        queue.upload(&up, &mut copy).submit()?;
        queue.download(&copy, &mut down).submit()?;
        check_bytes_equal(cx, format_args!("{size} bytes through host buffers"), down.as_slice()?, &bytes)?;
    }
    Ok(())
}

fn unaligned_transfers_preserve_adjacent_bytes(cx: &Context) -> Outcome {
    const SIZE: usize = 1103;
    let (device, queue, mut random) = (&cx.device, cx.device.queue(), cx.random());
    let (mut model, others) = (generate_pattern(SIZE), generate_pattern(SIZE + 1));
    let (mut buffer, other) = (Buffer::from_slice(device, &model)?, Buffer::from_slice(device, &others)?);
    for step in 0..120 {
        let size = if random.bool() { random.usize(0..10) } else { random.usize(0..SIZE / 2) };
        let to = if random.u8(0..4) == 0 { SIZE - size } else { random.usize(0..=SIZE - size) };
        let from = random.usize(0..=SIZE - size);
        let (source, target) = (from..from + size, to..to + size);
        let mut written = others[source.clone()].to_vec();
        let mut host = HostBuffer::from_slice(device, &written)?;
        let case = format!("step {step}, kind {}: {source:?} to {target:?}", step % 5);
        match step % 5 {
            0 => drop(queue.write(&written, buffer.slice_mut(target.clone())?).submit()?),
            1 => drop(queue.upload(&host, buffer.slice_mut(target.clone())?).submit()?),
            2 => drop(queue.copy(other.slice(source.clone())?, buffer.slice_mut(target.clone())?).submit()?),
            3 if from.abs_diff(to) >= size => {
                queue.copy_bytes_within(buffer.memory_mut(), from as u64, to as u64, size as u64)?;
                written = model[source.clone()].to_vec();
            }
            _ => {
                queue.fill(buffer.slice_mut(target.clone())?, step).submit()?;
                written.fill(step);
            }
        }
        model[target].copy_from_slice(&written);
        check_bytes_equal(cx, &case, &buffer.to_vec()?, &model)?;
        queue.download(buffer.slice(source.clone())?, &mut host).submit()?;
        check_bytes_equal(cx, format_args!("download at {case}"), host.as_slice()?, &model[source.clone()])?;
        check_bytes_equal(
            cx,
            format_args!("read at {case}"),
            &queue.read(buffer.slice(source.clone())?)?,
            &model[source],
        )?;
    }
    Ok(())
}

fn fills_take_any_value(cx: &Context) -> Outcome {
    fn fill<T: bytemuck::Pod + PartialEq + std::fmt::Debug>(cx: &Context, value: T) -> Outcome {
        let mut buffer = Buffer::<T>::zeros(&cx.device, 301)?;
        cx.device.queue().fill(buffer.slice_mut(1..300)?, value).submit()?;
        let expected =
            Vec::from_iter((0..301).map(|index| if (1..300).contains(&index) { value } else { T::zeroed() }));
        cx.same(std::any::type_name::<T>(), buffer.to_vec()?, expected)
    }
    fill(cx, 0xa1b2_u16)?;
    fill(cx, -1.5f32)?;
    fill(cx, std::f64::consts::PI)?;
    fill(cx, -1i64)?;
    fill(cx, [1u8, 2, 3])?;
    fill(cx, [1.0f32, 2.0, 3.0])
}

fn an_upload_is_read_before_it_returns(cx: &Context) -> Outcome {
    let (device, spin) = (&cx.device, Spin::with_min_duration(&cx.device, 5)?);
    let (input, mut output) = spin.create_buffers(device)?;
    for size in [2, 100_000, 5 << 20] {
        let mut bytes = generate_pattern(size);
        spin.launch(device.queue(), &input, &mut output).submit()?;
        let first = Buffer::from_slice(device, &bytes)?;
        bytes.fill(7);
        let second = Buffer::from_slice(device, &bytes)?;
        bytes.fill(8);
        check_bytes_equal(cx, format_args!("the first {size} bytes"), &first.to_vec()?, &generate_pattern(size))?;
        check_bytes_equal(cx, format_args!("the second {size} bytes"), &second.to_vec()?, &vec![7; size])?;
    }
    Ok(())
}

fn a_host_buffer_waits_for_its_transfers(cx: &Context) -> Outcome {
    let (device, queue, spin) = (&cx.device, cx.device.queue(), Spin::with_min_duration(&cx.device, 5)?);
    let ((input, mut output), mut host) = (spin.create_buffers(device)?, HostBuffer::zeros(device, spin.threads)?);
    spin.launch(queue, &input, &mut output).submit()?;
    queue.download(&output, &mut host).submit()?;
    cx.equal("the download", host.as_slice()?, spin.compute_expected(1))?;

    let mut uploaded = Buffer::zeros(device, spin.threads)?;
    spin.launch(queue, &input, &mut output).submit()?;
    queue.upload(&host, &mut uploaded).submit()?;
    host.as_mut_slice()?.fill(5);
    cx.equal("the upload, whose source has changed since", &uploaded, spin.compute_expected(1))?;

    spin.launch(queue, &input, &mut output).submit()?;
    queue.upload(&host, &mut uploaded).submit()?;
    drop(host);
    let _replacement = HostBuffer::<u32>::zeros(device, spin.threads)?;
    cx.equal("the upload, whose source has been dropped", &uploaded, vec![5; spin.threads])
}

fn mismatched_transfers_are_rejected(cx: &Context) -> Outcome {
    let (device, queue) = (&cx.device, cx.device.queue());
    let (mut long, mut short) = (Buffer::from_slice(device, &[1u32; 5])?, Buffer::from_slice(device, &[2u32; 3])?);
    cx.refuses(queue.copy(&long, &mut short).submit(), ErrorKind::Shape, &["copy", "5", "3"])?;
    cx.refuses(queue.write(&[0; 2], &mut short).submit(), ErrorKind::Shape, &["write", "2", "3"])?;
    cx.refuses(queue.download(&long, &mut HostBuffer::zeros(device, 4)?).submit(), ErrorKind::Shape, &["5", "4"])?;
    cx.refuses(long.slice(2..6), ErrorKind::Index, &["2..6", "5"])?;
    cx.refuses(queue.write_bytes(&[0; 4], short.memory_mut(), u64::MAX), ErrorKind::Argument, &["12 bytes"])?;
    cx.refuses(queue.copy_bytes_within(long.memory_mut(), 0, 4, 8), ErrorKind::Argument, &["overlap"])?;
    cx.equal("the target", &short, [2; 3])
}
