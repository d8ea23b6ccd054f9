//! A shader's interface with the host: the layout of buffers and values, the grid, entry points and overrides.

use half::f16;

use crate::prelude::*;

const SHADER: &str = include_str!("interface.wgsl");

pub fn checks(group: &mut Group) {
    group.add(structs_have_wgsl_layout_and_keep_their_padding);
    group.add(uniforms_and_immediates_have_wgsl_layout);
    group.add(invocation_ids_are_correct_in_three_dimensions);
    group.add(overrides_size_workgroups_and_their_memory);
    group.add(vectors_have_wgsl_layout::<f16>).needs(Need::F16);
    group.add(vectors_have_wgsl_layout::<f64>).needs(Need::F64);
    group.add(vectors_have_wgsl_layout::<i16>).needs(Need::INT16);
    group.add(vectors_have_wgsl_layout::<u64>).needs(Need::INT64);
}

/// Returns 0, 1, 2 and so on, so that each value identifies its index.
fn make_indices<T: Value>(count: i64) -> Vec<T> {
    (0..count).map(T::from_integer).collect()
}

fn structs_have_wgsl_layout_and_keep_their_padding(cx: &Context) -> Outcome {
    // Three bodies and part of a fourth, which `arrayLength` excludes.
    let old: Vec<f32> = make_indices(8 + 3 * 40 + 20);
    let mut expected = vec![-1f32; old.len()];
    let (source, mut updated) = (Buffer::from_slice(&cx.device, &old)?, Buffer::from_slice(&cx.device, &expected)?);
    let kernel = cx.device.kernel(SHADER, "copy_bodies")?;
    cx.device.queue().launch(&kernel).bind("old", &source).bind("updated", &mut updated).threads([4]).submit()?;

    expected[0] = 3.0;
    for (old, expected) in old[8..].as_chunks::<40>().0.iter().zip(expected[8..].as_chunks_mut::<40>().0) {
        for word in [0..7, 8..11, 12..15, 24..26, 28..31, 32..35, 36..37].into_iter().flatten() {
            expected[word] = old[word];
        }
        expected[16] = [2, 3, 13, 25, 32, 36].map(|word| old[word]).iter().sum();
    }
    cx.equal("words", &updated, expected)
}

fn uniforms_and_immediates_have_wgsl_layout(cx: &Context) -> Outcome {
    let settings = Buffer::<f32>::from_slice(&cx.device, &make_indices(21)[1..])?;
    let mut floats = Buffer::<f32>::zeros(&cx.device, 7)?;
    let kernel = cx.device.kernel(SHADER, "read_settings")?;
    let launch = cx.device.queue().launch(&kernel).bind("settings", &settings).bind("floats", &mut floats);
    let launch = launch.set("first", -1f32).set("axis", [-2f32, -3.0, -4.0]).set("index", 1u32).set("last", -5f32);
    launch.threads([1]).submit()?;
    cx.equal("values", &floats, [-1.0, -3.0, -5.0, 1.0, 10.0, 19.0, 1814.0])
}

fn invocation_ids_are_correct_in_three_dimensions(cx: &Context) -> Outcome {
    let mut words = Buffer::<u32>::zeros(&cx.device, 4 * 8 * 9 * 8)?;
    let kernel = cx.device.kernel(SHADER, "write_ids")?;
    cx.device.queue().launch(&kernel).bind("words", &mut words).workgroups([2, 3, 4]).submit()?;
    let digits = |x, y, z| x + 100 * y + 10000 * z;
    let expected = (0..8 * 9 * 8).flat_map(|i| {
        let (x, y, z) = (i % 8, i / 8 % 9, i / 72);
        [digits(x % 4, y % 3, z % 2), digits(x / 4, y / 3, z / 2), x % 4 + y % 3 * 4 + z % 2 * 12, digits(2, 3, 4)]
    });
    cx.equal("local id, workgroup id, local index and workgroups", &words, expected.collect::<Vec<_>>())
}

fn overrides_size_workgroups_and_their_memory(cx: &Context) -> Outcome {
    let mut words = Buffer::<u32>::from_slice(&cx.device, &make_indices(7))?;
    let kernel = cx.device.kernel(SHADER, "reverse_words")?;
    cx.device.queue().launch(&kernel).bind("words", &mut words).workgroups([1]).submit()?;
    cx.equal("words", &words, [295, 296, 297, 298, 299, 300, 6])
}

fn vectors_have_wgsl_layout<T: Value + bytemuck::Pod>(cx: &Context) -> Outcome {
    let declarations = match std::any::type_name::<T>() {
        "f64" => "enable wgpu_f64; alias T = f64; var<immediate> params: Params;",
        "u64" => "alias T = u64; var<immediate> params: Params;",
        // naga allows no 16-bit integer among the immediates.
        "i16" => "enable wgpu_int16; alias T = i16; @group(0) @binding(1) var<uniform> params: Params;",
        _ => "enable f16; alias T = f16; var<immediate> params: Params;",
    };
    let mut records = Buffer::<T>::from_slice(&cx.device, &make_indices(40))?;
    let kernel = cx.device.kernel([declarations, include_str!("widths.wgsl")].join("\n"), "main")?;
    let launch = cx.device.queue().launch(&kernel).bind("records", &mut records);
    launch.set("index", 2u32).set("step", T::from_integer(100)).set("last", 500u32).threads([2]).submit()?;
    let expected = (0..40).map(|i| match i % 20 {
        0 => 4 * i + 3 + 6 + 7 + 12 + 500,
        16.. => (i + 20) % 40 + 100,
        _ => i,
    });
    cx.equal("elements", &records, expected.map(T::from_integer).collect::<Vec<_>>())
}
