//! Snapshots of each kind of generated kernel, and of error messages.

use triga::host::Options;
use triga::{Along, Array, Device, DynArray, Element, ErrorKind, Formula, keepdims, s};

/// A materialized array of ones on a host device that has `options`.
fn create_input_with(options: Options, shape: &[usize]) -> Array<f32> {
    materialize(Array::ones(&Device::new(options.open().unwrap()), shape).unwrap())
}

fn create_input(shape: &[usize]) -> Array<f32> {
    create_input_with(Options::gpu(), shape)
}

fn materialize<T: Element>(array: Array<T>) -> Array<T> {
    array.eval().unwrap();
    array
}

/// The name, the workgroup count and the WGSL of each kernel that computes `array`.
fn format_kernels<T: Element>(array: &Array<T>) -> String {
    let mut text = String::new();
    for kernel in array.explain().unwrap().kernels() {
        text += &format!("// {} in {} workgroups\n{}\n", kernel.name, kernel.workgroups, kernel.wgsl);
    }
    text
}

#[test]
fn map() {
    let x = create_input(&[30, 40]);
    insta::assert_snapshot!(format_kernels(&(x.roll(1, 0) - 2.0 * &x)));
}

#[test]
fn transposed_map() {
    let x = create_input(&[256, 256]);
    insta::assert_snapshot!(format_kernels(&(x.t() / &x)));
}

#[test]
fn packed_map() {
    let x = materialize(create_input(&[1000]).cast::<i8>());
    insta::assert_snapshot!(format_kernels(&x.less(3)));
}

#[test]
fn reduction() {
    insta::assert_snapshot!(format_kernels(&create_input(&[30, 40]).max_axis(1)));
}

#[test]
fn compensated_sum_on_a_cpu() {
    insta::assert_snapshot!(format_kernels(&create_input_with(Options::default(), &[2000]).sum()));
}

#[test]
fn partial_reduction() {
    let explanation = create_input(&[20000, 40]).sum_axis(0).explain().unwrap();
    assert_eq!(Vec::from_iter(explanation.kernels().iter().map(|kernel| &kernel.name)), ["partial_sum", "sum"]);
    insta::assert_snapshot!(explanation.kernels()[0].wgsl);
}

#[test]
fn resident_row() {
    let x = create_input(&[30, 40]);
    insta::assert_snapshot!(format_kernels(&(&x / x.sum_axis(keepdims(1)))));
}

#[test]
fn serial_segmented_scan() {
    let x = create_input(&[30, 20]);
    insta::assert_snapshot!(format_kernels(&x.cumulative_sum(Along::axis(1).segments(x.less(0.0)))));
}

#[test]
fn tiled_scan() {
    insta::assert_snapshot!(format_kernels(&create_input(&[200]).abs().cumulative_sum(0)));
}

#[test]
fn look_back_scan() {
    let mut options = Options::gpu();
    options.capabilities.forward_progress = true;
    insta::assert_snapshot!(format_kernels(&create_input_with(options, &[20000]).cumulative_sum(0)));
}

#[test]
fn two_pass_scan() {
    insta::assert_snapshot!(format_kernels(&create_input_with(Options::default(), &[200]).cumulative_sum(0)));
}

#[test]
fn gather() {
    let x = create_input(&[30, 40]);
    let indices = Array::from_slice(x.device(), &[3i32, -1, 7]).unwrap();
    insta::assert_snapshot!(format_kernels(&x.gather(&indices)));
}

#[test]
fn scatter_write() {
    let mut x = materialize(create_input(&[100]).cast::<u8>());
    let indices = Array::from_slice(x.device(), &[3u32, 9, 3]).unwrap();
    x.set(s![&indices], 7);
    insta::assert_snapshot!(format_kernels(&x));
}

#[test]
fn kernels_respect_the_loop_limit() {
    let mut options = Options::default();
    options.capabilities.limits.loop_iterations = Some(1000);
    let x = Array::<f64>::ones(&Device::new(options.open().unwrap()), 10).unwrap();

    // One remainder takes up to 187 iterations.
    let chain = (0..12).fold(x.clone(), |remainder, index| remainder % f64::from(index + 2));
    let explanation = chain.explain().unwrap();
    let counts =
        Vec::from_iter(explanation.kernels().iter().map(|kernel| kernel.wgsl.matches("triga_remainder_f64").count()));
    assert!(counts.iter().sum::<usize>() == 12 && counts.iter().all(|&count| count <= 5), "{counts:?}");

    let formula = Formula::new("remainders", ["x"], &["triga_fmod_T(x, 3.0)"; 6].join(" + ")).unwrap();
    let error = formula.apply::<f64>([x.into()]).unwrap().eval().unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("1000 loop iterations"), "{error}");
}

#[test]
fn errors() {
    let x: DynArray = create_input(&[2, 3]).as_dyn().clone();
    let results =
        [x.add(x.reshape([3, 2]).unwrap()), x.sum_axis(2), x.reshape([4, -1]), x.matmul(&x), x.bitwise_and(1)];
    insta::assert_snapshot!(results.map(|result| result.unwrap_err().to_string()).join("\n"));
}
