//! Accessors of 8 and 16 bits access only their own element.

use triga_backend_host::Options;

use crate::Host;

const INVOCATIONS: usize = 3 * 100;

/// The accessors' WGSL bodies return only zeros, so any other value has been moved natively.
fn format_copy_kernel(bits: usize, step: usize) -> String {
    format!(
        "fn triga_load{bits}_input(index: u32) -> u32 {{ return input[0] & 0u; }}
        fn triga_load{bits}_output(index: u32) -> u32 {{ return output[0] & 0u; }}
        fn triga_store{bits}_output(index: u32, value: u32) {{ _ = output[0]; }}
        @compute @workgroup_size(100)
        fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
            let index = 1u + {step}u * id.x;
            triga_store{bits}_output(index, triga_load{bits}_input(3u + id.x));
            triga_store{bits}_output(index, triga_load{bits}_output(index) + 0x10001u);
        }}"
    )
}

#[test]
fn accessors_move_single_elements_and_stay_in_range() {
    // Too short for the last invocations, with either 8-bit or 16-bit elements.
    let input: Vec<u32> = (0..70u32).map(|word| word.wrapping_mul(0x9e37_79b9) & 0x7f7f_7f7f).collect();
    for (bytes, step, words) in [(1, 1, 80), (1, 1, 72), (1, 3, 200), (2, 1, 160), (2, 2, 290)] {
        let mut expected = vec![0u32; words];
        let mut sources = bytemuck::cast_slice::<_, u8>(&input).chunks(bytes).skip(3);
        let targets = bytemuck::cast_slice_mut::<_, u8>(&mut expected).chunks_mut(bytes).skip(1).step_by(step);
        for target in targets.take(INVOCATIONS) {
            target.copy_from_slice(sources.next().unwrap_or(&[0; 2][..bytes]));
            target[0] += 1;
        }
        let output = Host::new(Options::default()).run(&format_copy_kernel(8 * bytes, step), [3, 1, 1], &input, words);
        assert_eq!(output.unwrap(), expected, "{bytes} bytes, {step} apart");
    }
}

#[test]
fn accessors_are_ordinary_functions_without_the_capability() {
    for options in [Options::gpu(), Options::webgpu(), Options { check: true, ..Options::default() }] {
        assert_eq!(Host::new(options).run(&format_copy_kernel(8, 1), [3, 1, 1], &[7; 80], 80).unwrap(), [0; 80]);
    }
}
