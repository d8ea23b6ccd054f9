//! `einsum`, and the products and norms that are special cases of it.

use std::collections::BTreeMap;

use super::{Sample, check_result};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(einsum_rearranges_one_array);
    group.add(einsum_contracts);
    group.add(einsum_reads_ellipses_and_implicit_results);
    group.add(einsum_orders_a_long_chain);
    group.add(einsum_rejects_invalid_subscripts);
    group.add(tensordot_and_dot_match_einsum);
    group.add(inner_products_conjugate);
    group.add(norms_match_their_definitions);
}

/// Checks `actual` against the sum that `subscripts` defines. The subscripts are explicit and have no ellipsis.
#[track_caller]
fn check_contraction(cx: &Context, actual: &DynArray, subscripts: &str, operands: &[&Sample]) -> Outcome {
    let (inputs, output) = subscripts.split_once("->").expect("the subscripts are explicit");
    let inputs: Vec<_> = inputs.split(',').zip(operands).collect();
    let mut extents = BTreeMap::new();
    for (letter, &extent) in inputs.iter().flat_map(|(letters, sample)| letters.chars().zip(sample.array.shape())) {
        extents.entry(letter).and_modify(|known| *known = if extent == 1 { *known } else { extent }).or_insert(extent);
    }
    let shape: Vec<_> = output.chars().map(|letter| extents[&letter]).collect();
    let mut expected = vec![Complex64::ZERO; shape.iter().product()];
    for mut point in 0..extents.values().product() {
        let mut coordinates = [0; 128];
        for (&letter, extent) in &extents {
            (coordinates[letter as usize], point) = (point % extent, point / extent);
        }
        let linear_index = |letters: &str, shape: &[usize]| {
            letters
                .bytes()
                .zip(shape)
                .fold(0, |index, (letter, extent)| index * extent + coordinates[letter as usize] % extent)
        };
        let factors =
            inputs.iter().map(|(letters, sample)| sample.elements[linear_index(letters, sample.array.shape())]);
        expected[linear_index(output, &shape)] += factors.product::<Complex64>();
    }
    check_result(cx, subscripts, actual, operands[0].array.dtype(), &shape, &expected)
}

/// Checks that `subscripts` is equivalent to `explicit_subscripts`.
#[track_caller]
fn check_equivalent(cx: &Context, subscripts: &str, explicit_subscripts: &str, shapes: &[&[usize]]) -> Outcome {
    let samples = shapes.iter().map(|shape| Sample::new(cx, DType::F32, shape)).collect::<Result<Vec<_>>>()?;
    let actual = DynArray::einsum(subscripts, samples.iter().map(|sample| &sample.array))?;
    check_contraction(cx, &actual, explicit_subscripts, &Vec::from_iter(&samples))
}

#[track_caller]
fn check_einsum(cx: &Context, subscripts: &str, shapes: &[&[usize]]) -> Outcome {
    check_equivalent(cx, subscripts, subscripts, shapes)
}

fn einsum_rearranges_one_array(cx: &Context) -> Outcome {
    check_einsum(cx, "ijk->kij", &[&[2, 1, 4]])?;
    check_einsum(cx, "iji->ji", &[&[3, 2, 3]])?;
    check_einsum(cx, "iij->j", &[&[7, 7, 2]])?;
    check_einsum(cx, "ij->j", &[&[0, 2]])?;
    check_einsum(cx, "->", &[&[]])
}

fn einsum_contracts(cx: &Context) -> Outcome {
    check_einsum(cx, "ij,kj->ki", &[&[20, 17], &[18, 17]])?;
    check_einsum(cx, "aibx,bjxa->jai", &[&[2, 17, 4, 5], &[4, 18, 5, 2]])?;
    check_einsum(cx, "iij,jkz->ik", &[&[17, 17, 18], &[18, 19, 2]])?;
    check_einsum(cx, "re,rij,ej->ei", &[&[2, 30], &[2, 6, 6], &[30, 6]])?;
    check_einsum(cx, "ij,ij,,i->j", &[&[6, 1], &[6, 5], &[], &[1]])
}

fn einsum_reads_ellipses_and_implicit_results(cx: &Context) -> Outcome {
    check_equivalent(cx, "...ij, ...j -> ...i", "abij,bj->abi", &[&[2, 1, 3, 4], &[5, 4]])?;
    check_equivalent(cx, "i...i", "iai->a", &[&[3, 2, 3]])?;
    check_equivalent(cx, "kj,jB", "kj,jB->Bk", &[&[2, 3], &[3, 4]])
}

/// Contracted from left to right, the first expression would create arrays of 10^10 elements and more.
fn einsum_orders_a_long_chain(cx: &Context) -> Outcome {
    let ones = Array::<i32>::ones(&cx.device, 100_000)?;
    let first = Array::<i32>::eye(&cx.device, [1, 100_000], 0)?.ravel();
    cx.equal(
        "three inner products",
        Array::einsum("i,j,k,i,j,k", [&ones, &ones, &ones, &first, &first, &ones]),
        [100_000],
    )?;

    let step = Array::from_shape_slice(&cx.device, [2, 2], &[1, 1, 1, 0])?;
    let links: Vec<_> = (b'a'..b'u').map(|letter| format!("{}{}", letter as char, (letter + 1) as char)).collect();
    cx.equal("Fibonacci numbers", Array::einsum(&links.join(","), [&step; 20]), [10946, 6765, 6765, 4181])
}

fn einsum_rejects_invalid_subscripts(cx: &Context) -> Outcome {
    let a = DynArray::zeros(&cx.device, DType::F32, [2, 3])?;
    cx.refuses(DynArray::einsum("ij,jk", [&a, &a]), ErrorKind::Shape, &["einsum", "`j`", "extent 2", "3"])?;
    cx.refuses(DynArray::einsum("ij->k", [&a]), ErrorKind::Argument, &["einsum", "`k`"])?;
    cx.refuses(DynArray::einsum("", [&a; 0]), ErrorKind::Argument, &["einsum", "there are 0"])
}

fn tensordot_and_dot_match_einsum(cx: &Context) -> Outcome {
    let sample = |shape: &[usize]| Sample::new(cx, DType::I32, shape);
    let (a, b, vector, number) = (sample(&[17, 4, 5])?, sample(&[4, 5, 18])?, sample(&[5])?, sample(&[])?);
    check_contraction(cx, &a.array.tensordot(&b.array, 2)?, "ijk,jkl->il", &[&a, &b])?;
    check_contraction(cx, &b.array.tensordot_axes(&a.array, [1, 0], [-1, 1])?, "jkl,ijk->li", &[&b, &a])?;
    check_contraction(cx, &a.array.dot(&b.array)?, "ijk,lkm->ijlm", &[&a, &b])?;
    check_contraction(cx, &a.array.dot(&vector.array)?, "ijk,k->ij", &[&a, &vector])?;
    check_contraction(cx, &number.array.dot(&vector.array)?, ",k->k", &[&number, &vector])?;
    check_contraction(cx, &vector.array.outer(&vector.array)?, "i,j->ij", &[&vector, &vector])?;
    cx.refuses(a.array.tensordot(&b.array, 1), ErrorKind::Shape, &["tensordot", "[17, 4, 5]", "[4, 5, 18]"])?;
    cx.refuses(a.array.tensordot(&vector.array, 2), ErrorKind::Shape, &["tensordot", "2 axes"])
}

fn inner_products_conjugate(cx: &Context) -> Outcome {
    let sample = |shape: &[usize]| Sample::new(cx, DType::Complex32, shape);
    let (a, b, flat) = (sample(&[3, 7, 1])?, sample(&[7, 4])?, sample(&[21])?);
    let conjugate = |sample: &Sample| Sample {
        array: sample.array.clone(),
        elements: sample.elements.iter().map(Complex64::conj).collect(),
    };
    check_contraction(cx, &a.array.vecdot(&b.array, -2)?, "ijk,jk->ik", &[&conjugate(&a), &b])?;
    let reshaped = a.apply_view(|a| a.reshape(21))?;
    check_contraction(cx, &flat.array.vdot(&a.array)?, "i,i->", &[&conjugate(&flat), &reshaped])?;
    check_contraction(cx, &flat.array.dot(&reshaped.array)?, "i,i->", &[&flat, &reshaped])?;
    cx.refuses(a.array.vecdot(&b.array, -1), ErrorKind::Shape, &["vecdot", "[3, 7, 1]", "axis -1"])?;
    cx.refuses(a.array.vdot(&b.array), ErrorKind::Shape, &["vdot", "[7, 4]"])
}

fn norms_match_their_definitions(cx: &Context) -> Outcome {
    let x = Array::from_shape_slice(&cx.device, [2, 3], &[3.0f32, -4.0, 0.0, 1.0, 2.0, -2.0])?;
    let orders = [2.0, 1.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, 3.0];
    let expected = [5.0, 3.0, 7.0, 5.0, 2.0, 3.0, 4.0, 2.0, 0.0, 1.0, 91f64.cbrt(), 17f64.cbrt()];
    cx.close("each order", Array::stack(orders.map(|order| x.vector_norm(order, -1)), 0), expected, 1e-6, 0.0)?;
    cx.close("all elements", x.norm(), [34f64.sqrt()], 1e-6, 0.0)?;
    cx.same("kept axes", x.norm_axis(keepdims(0)).shape(), [1, 3])?;
    cx.equal("nothing", x.slice(s![..0, ..]).norm(), [0.0])?;
    let z = Array::from_slice(&cx.device, &[Complex32::new(1.0, -2.0), Complex32::new(2.0, 4.0)])?;
    cx.close("complex", z.norm(), [5.0], 1e-6, 0.0)
}
