//! Times and records.

use std::time::{Duration, Instant};

use triga::profile::{Direction, MemoryLocation, Record, Work, WorkKind};

use super::spin::Spin;
use super::transfers::generate_pattern;
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(spans_lie_within_host_timestamps);
    group.add(ten_times_the_work_takes_longer).alone();
    group.add(a_region_has_host_and_device_time);
    group.add(an_empty_array_takes_no_time);
    group.add(every_operation_is_one_record);
    group.add(a_copy_is_one_record_on_every_path);
    group.add(records_show_order_and_dependencies);
    group.add(profiles_nest_and_start_at_any_moment);
    group.add(lazy_work_is_attributed_to_the_defining_scope);
    group.add(long_profiles_keep_every_record);
    group.add(a_slow_kernel_keeps_its_time_in_a_long_run).alone();
}

/// Profiles `work`, and validates the profile.
#[track_caller]
pub fn record_profile(device: &Device, work: impl FnOnce() -> Outcome) -> Outcome<Profile> {
    let profiler = device.start_profile();
    work()?;
    let profile = profiler.finish()?;
    profile.validate()?;
    Ok(profile)
}

/// Returns the records of user operations, excluding internal records and compilations.
fn get_operations(profile: &Profile) -> Vec<&Record> {
    profile.records.iter().filter(|record| !record.is_internal() && record.work.kind() != WorkKind::Compile).collect()
}

fn get_operation_names(profile: &Profile) -> Vec<&str> {
    get_operations(profile).into_iter().map(|record| record.work.name()).collect()
}

fn spans_lie_within_host_timestamps(cx: &Context) -> Outcome {
    let (device, queue, spin) = (&cx.device, cx.device.queue(), Spin::new(&cx.device)?);
    let ((input, mut output), mut empty) = (spin.create_buffers(device)?, Buffer::<u32>::zeros(device, 0)?);
    let (mut host, mut large) = (HostBuffer::zeros(device, spin.threads)?, Buffer::zeros(device, 5 << 20)?);
    let (bytes, error) = (generate_pattern(large.len()), cx.capabilities().clock.error);
    let check_span = |label: &str, submit: &mut dyn FnMut() -> Result<TimedEvent>| {
        let before = Instant::now();
        let span = submit()?.span()?;
        let after = Instant::now();
        verify!(
            before <= span.start + error && span.start + span.duration <= after + error,
            "{label}: {span:?} is not between {before:?} and {after:?}, give or take {error:?}"
        );
        Ok(())
    };
    check_span("a kernel", &mut || spin.launch(queue, &input, &mut output).submit_timed())?;
    check_span("an empty grid", &mut || spin.launch(queue, &input, &mut output).threads([0]).submit_timed())?;
    check_span("a copy", &mut || queue.copy(&input, &mut output).submit_timed())?;
    check_span("a fill", &mut || queue.fill(&mut output, 1).submit_timed())?;
    check_span("an empty fill", &mut || queue.fill(&mut empty, 1).submit_timed())?;
    check_span("a download", &mut || queue.download(&input, &mut host).submit_timed())?;
    check_span("an upload", &mut || queue.upload(&host, &mut output).submit_timed())?;
    check_span("a large write", &mut || queue.write(&bytes, &mut large).submit_timed())?;
    check_span("an unaligned write", &mut || queue.write(&bytes[..2], large.slice_mut(1..3)?).submit_timed())
}

/// Backends batch long runs, and must still give each launch its own time.
fn a_slow_kernel_keeps_its_time_in_a_long_run(cx: &Context) -> Outcome {
    const PERIOD: usize = 12;
    let (device, quick, slow) = (&cx.device, Spin::new(&cx.device)?, Spin::with_min_duration(&cx.device, 1)?);
    let (input, mut output) = slow.create_buffers(device)?;
    let profile = record_profile(device, || {
        for launch in 0..30 * PERIOD {
            let spin = if launch % PERIOD == 0 { &slow } else { &quick };
            spin.launch(device.queue(), &input, &mut output).submit()?;
        }
        Ok(())
    })?;
    let records = get_operations(&profile);
    cx.same("records", records.len(), 30 * PERIOD)?;
    // A loaded machine adds time to any launch, and a late clock read on the host moves time between launches.
    let time = |phase: usize| {
        let mut times = Vec::from_iter(records[15 * PERIOD + phase..].iter().step_by(PERIOD).map(|r| r.duration()));
        times.sort();
        times[if phase == 0 { times.len() / 2 } else { 0 }]
    };
    let times = Vec::from_iter((0..PERIOD).map(time));
    verify!(times[1..].iter().all(|&time| time < times[0]), "the first of {times:?} should be the longest");
    Ok(())
}

fn ten_times_the_work_takes_longer(cx: &Context) -> Outcome {
    let (device, mut spin) = (&cx.device, Spin::with_min_duration(&cx.device, 2)?);
    let mut seen = Vec::new();
    // On a loaded machine, even short work can wait a whole time slice. That matters less as the work grows.
    for _ in 0..12 {
        let (short, long) = (spin.measure_duration(device)?, spin.scale_work(10).measure_duration(device)?);
        if long > 3 * short {
            cx.note("ratio", long.div_duration_f64(short));
            return Ok(());
        }
        seen.push((short, long));
        if long > Duration::from_secs(1) {
            break;
        }
        spin = spin.scale_work(2);
    }
    Err(Failure::new(format_args!("work and ten times that work took {seen:?}")))
}

fn a_region_has_host_and_device_time(cx: &Context) -> Outcome {
    let (device, queue, spin) = (&cx.device, cx.device.queue(), Spin::with_min_duration(&cx.device, 2)?);
    let ((input, mut output), clock_tolerance) = (spin.create_buffers(device)?, 2 * cx.capabilities().clock.error);
    for launches in [0, 3] {
        let (start_time, timer) = (Instant::now(), queue.start_timer()?);
        let events = (0..launches).map(|_| spin.launch(queue, &input, &mut output).submit_timed());
        let events = events.collect::<Result<Vec<_>>>()?;
        let (time, wall) = (timer.stop()?, start_time.elapsed());
        let work = events.iter().map(TimedEvent::duration).sum::<Result<Duration>>()?;
        verify!(
            time.host <= wall && time.device <= wall + clock_tolerance,
            "{launches} launches: {time:?} within {wall:?}"
        );
        verify!(
            work <= time.device + clock_tolerance,
            "{launches} launches of {work:?} in all lie in a region of {time:?}"
        );
    }
    Ok(())
}

fn an_empty_array_takes_no_time(cx: &Context) -> Outcome {
    let empty = || Ok::<_, Error>(Array::<f32>::zeros(&cx.device, [0, 3])? + 1.0);
    let (start_time, timer) = (Instant::now(), cx.device.queue().start_timer()?);
    let (array, profile) = cx.device.profile(empty)?;
    let (time, wall) = (timer.stop()?, start_time.elapsed());
    verify!(time.host <= wall && time.device <= wall + 2 * cx.capabilities().clock.error, "{time:?} within {wall:?}");
    profile.validate()?;
    cx.same("the device's work", profile.by_kernel().device_time(), Duration::ZERO)?;
    verify!(!profile.to_string().contains("NaN"), "{profile}");
    cx.same("the shape", array?.shape(), [0, 3])
}

fn every_operation_is_one_record(cx: &Context) -> Outcome {
    let device = &cx.fresh_device()?;
    let mut line = 0;
    let profile = record_profile(device, || {
        let (spin, queue) = (Spin::new(device)?, device.queue());
        let ((mut input, mut output), mut host) = (spin.create_buffers(device)?, HostBuffer::zeros(device, 10)?);
        (_, line) = (spin.launch(queue, &input, &mut output).submit()?, line!());
        queue.copy(output.slice(..100)?, input.slice_mut(100..200)?).submit()?;
        queue.download(input.slice(..10)?, &mut host).submit()?;
        cx.equal("the result under a profile", &output, spin.compute_expected(1))
    })?;
    let actual = Vec::from_iter(
        profile.records.iter().map(|record| (record.work.kind(), record.work.name(), record.work.bytes())),
    );
    let expected = [
        (WorkKind::Compile, "spin", 0),
        (WorkKind::Copy, "upload", 4096),
        (WorkKind::Fill, "fill", 4096),
        (WorkKind::Kernel, "spin", 8192),
        (WorkKind::Copy, "copy", 400),
        (WorkKind::Copy, "download", 40),
        (WorkKind::Copy, "download", 4096),
    ];
    cx.same("records", actual, expected)?;
    let works = Vec::from_iter(profile.records.iter().map(|record| &record.work));
    let [
        _,
        &Work::Copy { source: MemoryLocation::Host, target: input, .. },
        &Work::Fill { target: output, .. },
        kernel,
        copy,
        ..,
    ] = works[..]
    else {
        return Err(Failure::new(format_args!("the upload is not from the host: {works:?}")));
    };
    cx.same(
        "the copy",
        copy,
        &Work::Copy { bytes: 400, direction: Direction::OnDevice, source: output, target: input },
    )?;
    verify!(matches!(kernel, Work::Kernel { workgroups: [16, 1, 1], workgroup_size: [64, 1, 1], .. }), "{kernel:?}");
    cx.same("lines", Vec::from_iter(kernel.lines().iter().map(|at| (at.file(), at.line()))), [(file!(), line)])?;
    cx.same("peak memory in use", profile.memory.iter().map(|sample| sample.in_use).max(), Some(8192))
}

fn a_copy_is_one_record_on_every_path(cx: &Context) -> Outcome {
    let (device, queue, bytes) = (&cx.device, cx.device.queue(), generate_pattern((9 << 20) + 1));
    let mut other = Buffer::zeros(device, 100)?;
    let profile = record_profile(device, || {
        let mut large = Buffer::from_slice(device, &bytes)?;
        queue.write(&bytes[..7], large.slice_mut(1..8)?).submit()?;
        queue.copy(large.slice(3..12)?, other.slice_mut(2..11)?).submit()?;
        queue.fill(other.slice_mut(1..6)?, 1).submit()?;
        Ok(large.to_vec().map(drop)?)
    })?;
    let actual =
        Vec::from_iter(get_operations(&profile).into_iter().map(|record| (record.work.name(), record.work.bytes())));
    let size = bytes.len() as u64;
    cx.same("operations", actual, [("upload", size), ("upload", 7), ("copy", 9), ("fill", 5), ("download", size)])?;
    cx.note("internal records", profile.records.iter().filter(|record| record.is_internal()).count());
    Ok(())
}

fn records_show_order_and_dependencies(cx: &Context) -> Outcome {
    let (device, other, spin) = (&cx.device, cx.device.create_queue()?, Spin::with_min_duration(&cx.device, 10)?);
    let (mut input, mut output) = spin.create_buffers(device)?;
    let mut profile = record_profile(device, || {
        spin.launch(device.queue(), &input, &mut output).submit()?;
        std::thread::scope(|scope| scope.spawn(|| spin.launch(&other, &output, &mut input).submit()).join())
            .expect("launching does not panic")?;
        Ok(other.fill(&mut output, 0).submit().map(drop)?)
    })?;
    let [first, second, third] = &mut profile.records[..] else {
        return Err(Failure::new(format_args!("there are not three records: {:?}", profile.records)));
    };
    let queues = [&first, &second, &third].map(|record| record.stamp.map(|stamp| stamp.queue));
    cx.same("queues", queues, [device.queue(), &other, &other].map(|queue| Some(queue.id())))?;
    verify!(
        first.thread == third.thread && first.thread != second.thread,
        "threads {:?}, {:?}",
        first.thread,
        second.thread
    );
    // If the first launch had already finished, the second has no dependency.
    verify!(second.after.is_empty() || Some(second.after[0]) == first.stamp, "{second:?} follows {first:?}");

    // Validation must detect records that are out of order.
    let late = third.end + 3 * cx.capabilities().clock.error + Duration::from_micros(1);
    (second.end, profile.end) = (late, profile.end.max(late));
    cx.refuses(profile.validate(), ErrorKind::Check, &["ran before its predecessor"])
}

fn profiles_nest_and_start_at_any_moment(cx: &Context) -> Outcome {
    let (device, queue, spin) = (&cx.device, cx.device.queue(), Spin::with_min_duration(&cx.device, 2)?);
    let (input, mut output) = spin.create_buffers(device)?;
    spin.launch(queue, &input, &mut output).submit()?;
    let mut inner = None;
    let outer = record_profile(device, || {
        queue.fill(&mut output, 1).submit()?;
        let (result, profile) = device.profile(|| queue.copy(&input, &mut output).submit())?;
        inner = Some(profile);
        drop(device.start_profile());
        Ok(spin.launch(queue, &input, &mut output).after(&result?).submit().map(drop)?)
    })?;
    let inner = inner.expect("the closure has run");
    inner.validate()?;
    cx.same("the inner profile", get_operation_names(&inner), ["copy"])?;
    cx.same("the outer profile", get_operation_names(&outer), ["fill", "copy", "spin"])?;
    cx.same("the record that they share", &inner.records[0], &outer.records[1])?;
    cx.same("an empty profile", record_profile(device, || Ok(()))?.records, [])
}

fn lazy_work_is_attributed_to_the_defining_scope(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[1.0f32, 2.0])?;
    let y = scope("step", || scope("flux", || &x + 1.0));
    let (y, profile) = scope("elsewhere", || cx.device.profile(|| Ok::<_, Error>(y)))?;
    let scopes = Vec::from_iter(
        get_operations(&profile).into_iter().map(|record| (record.work.kind(), record.scope.to_string())),
    );
    cx.same("scopes", scopes, [(WorkKind::Kernel, "step/flux".to_string())])?;
    cx.equal("the result", y?, [2.0, 3.0])
}

fn long_profiles_keep_every_record(cx: &Context) -> Outcome {
    let (device, mut spin) = (&cx.device, Spin::new(&cx.device)?);
    spin.threads = 64;
    let (mut state, mut next) = spin.create_buffers(device)?;
    let retained = (0..100).map(|_| spin.launch(device.queue(), &state, &mut next).submit_timed());
    let retained = retained.collect::<Result<Vec<_>>>()?;
    let profile = record_profile(device, || {
        for _ in 0..5000 {
            spin.launch(device.queue(), &state, &mut next).submit()?;
            std::mem::swap(&mut state, &mut next);
        }
        Ok(())
    })?;
    cx.same("records, and those dropped", (profile.records.len(), profile.dropped), (5000, 0))?;
    let spans = retained.iter().map(TimedEvent::span).collect::<Result<Vec<_>>>()?;
    let clock_tolerance = 2 * cx.capabilities().clock.error;
    for pair in spans.windows(2) {
        verify!(pair[0].start <= pair[1].start + clock_tolerance, "held events are out of order: {pair:?}");
    }
    cx.equal("the result", &state, spin.compute_expected(5000))
}
