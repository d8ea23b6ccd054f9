//! Operators, scalar operands and type promotion in the public API.

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(operators_take_scalars_on_either_side);
    group.add(generic_code_takes_literals::<f32>);
    group.add(generic_code_takes_literals::<f64>).needs(DType::F64);
    group.add(division_rounds_down);
    group.add(compound_assignment_preserves_earlier_values);
    group.add(scalars_keep_the_arrays_type);
    group.add(clipping_between_keeps_the_arrays_type);
    group.add(apply_to_and_apply_give_the_same_dtypes);
    group.add(integers_become_the_default_real);
    group.add(mixed_types_promote).needs(DType::F64);
    group.add(integers_compare_exactly_across_types).needs(DType::I64);
    group.add(invalid_operands_are_rejected);
}

fn operators_take_scalars_on_either_side(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[1.0f32, 2.0, 4.0])?;
    let n = Array::from_slice(&cx.device, &[1u8, 2, 200])?;
    let z = Array::from_slice(&cx.device, &[Complex32::I, Complex32::ONE, Complex32::new(3.0, 4.0)])?;
    let step = 0.5f32;

    let real = (8.0 / &x - 1.0).abs() * (step * &x) + (1.0 - &x) / 2.0 + 7.0 % -x.clone();
    let integer = (1 << &n) ^ ((100 + &n) >> 1) & !&n | ((3 - &n) % 2);
    let complex = (2.0 * &z + Complex32::I * &z - 1.0).conj();
    let selected = (x.greater(1.0) & (true ^ n.equal(200))).select(&x, -1.0) + z.abs().round();
    eval((&real, &integer, &complex, &selected))?;
    cx.equal("f32", real, [3.5, 1.5, -0.5])?;
    cx.equal("u8", integer, [48, 53, 23])?;
    cx.equal("complex", complex, [(-2.0, -2.0), (1.0, -1.0), (1.0, -11.0)].map(|(re, im)| Complex32::new(re, im)))?;
    cx.equal("select", selected, [0.0, 3.0, 4.0])
}

fn generic_code_takes_literals<T: Float + Value>(cx: &Context) -> Outcome {
    let (values, gain) = ([1.0, 2.0, 30.0].map(T::of), T::of(3.0));
    let x = Array::from_slice(&cx.device, &values)?;
    let actual = (gain * &x * 0.1 + 0.7).clip(0.0, 5.0) - (T::of(1.0) - &x).pow(2.0) * gain;
    let expected =
        values.map(|x| (gain * x * T::of(0.1) + T::of(0.7)).min(T::of(5.0)) - (T::of(1.0) - x).powi(2) * gain);
    cx.equal("literals", actual, expected)
}

fn division_rounds_down(cx: &Context) -> Outcome {
    let (a, b) = (Array::from_slice(&cx.device, &[-9, 9, -9, 9])?, Array::from_slice(&cx.device, &[4, -4, -4, 4])?);
    let tenths = Array::from_slice(&cx.device, &[1.0f32, -1.0, 0.5, 1e6])?.floor_divide(0.1);
    let (quotient, remainder) = (a.floor_divide(&b), a % b);
    eval((&quotient, &remainder, &tenths))?;
    cx.equal("floor_divide", quotient, [-3, -3, 2, 2])?;
    cx.equal("remainder", remainder, [3, -3, -1, 1])?;
    cx.equal("quotients just below an integer", tenths, [9.0, -10.0, 4.0, 9_999_999.0])
}

fn compound_assignment_preserves_earlier_values(cx: &Context) -> Outcome {
    let mut x = Array::from_slice(&cx.device, &[1i32, 5, 2, 7])?.reshape([2, 2]);
    let before = x.clone();
    x += x.t();
    x <<= 1;
    x -= &before;
    cx.equal("updated", &x, [3, 9, 12, 21])?;
    cx.equal("the earlier value", &before, [1, 5, 2, 7])?;

    let mut row = Array::from_slice(&cx.device, &[1i32, 2])?;
    cx.panics(|| row *= &x, &["multiply", "[2, 2]", "[2]"])?;
    let mut bytes = DynArray::zeros(&cx.device, DType::I8, [2, 2])?;
    bytes.apply_in_place(Op::Add, &x)?;
    cx.same("the type", bytes.dtype(), DType::I8)?;
    cx.refuses(bytes.apply_in_place(Op::Add, 0.5), ErrorKind::Type, &["add", "i8", "in place"])
}

fn scalars_keep_the_arrays_type(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[1.0f32, 2.0])?.into_dyn();
    cx.equal("f32 * 0.5", x.multiply(0.5)?.typed::<f32>()?, [0.5, 1.0])?;
    cx.same("f32 + 1i", x.add(Complex64::I)?.dtype(), DType::Complex32)?;
    cx.same("where(f32, 1, f32)", x.select(1, &x)?.dtype(), DType::F32)?;
    let bytes = Array::from_slice(&cx.device, &[0u8, 255])?.into_dyn();
    cx.same("u8 + 1", bytes.add(1u64)?.dtype(), DType::U8)?;
    cx.same("u8 * 0.5", bytes.multiply(0.5)?.dtype(), default_real(&cx.device))?;
    cx.same("bool + 1", bytes.equal(0)?.add(1)?.dtype(), default_integer(&cx.device))?;
    cx.same("sin(u8)", bytes.sin()?.dtype(), DType::F32)?;
    cx.equal("clip beyond the type", bytes.clip(-5, 1000)?.typed::<u8>()?, [0, 255])
}

fn clipping_between_keeps_the_arrays_type(cx: &Context) -> Outcome {
    let bytes = DynArray::from_slice(&cx.device, &[0u8, 100, 255])?;
    let lows = DynArray::from_slice(&cx.device, &[-5i32, 120, 7])?;
    cx.equal("wider bounds", bytes.clip_between(Some(lows.into()), None)?.typed::<u8>()?, [0, 120, 255])?;
    cx.same("a real bound", bytes.clip_between(None, Some(0.5.into()))?.dtype(), default_real(&cx.device))?;
    let reals = DynArray::from_slice(&cx.device, &[f32::NEG_INFINITY, 3.0])?;
    cx.equal("no lower bound", reals.clip_between(None, Some(2.into()))?.typed::<f32>()?, [f32::NEG_INFINITY, 2.0])
}

fn apply_to_and_apply_give_the_same_dtypes(cx: &Context) -> Outcome {
    let arrays = DType::ALL.iter().filter_map(|&dtype| DynArray::ones(&cx.device, dtype, 2).ok()).map(DynOperand::from);
    let operands: Vec<_> = arrays.chain([true.into(), 300.into(), 0.5.into(), Complex64::I.into()]).collect();
    let get_dtype_or_error =
        |result: Result<DynArray>| result.map(|array| array.dtype()).map_err(|error| error.to_string());
    for &op in Op::ALL {
        for pair in operands.iter().flat_map(|a| operands.iter().map(move |b| [a.clone(), b.clone()])) {
            let general = get_dtype_or_error(DynArray::apply(op, &pair));
            cx.same(op.name(), get_dtype_or_error(DynArray::apply_to(op, pair)), general)?;
        }
    }
    Ok(())
}

fn integers_become_the_default_real(cx: &Context) -> Outcome {
    let (x, real) = (DynArray::ones(&cx.device, DType::I32, 2)?, default_real(&cx.device));
    cx.same("a quotient and a sine", [x.divide(&x)?.dtype(), x.sin()?.dtype()], [real; 2])
}

fn mixed_types_promote(cx: &Context) -> Outcome {
    let ones = |dtype| DynArray::ones(&cx.device, dtype, 2);
    for (op, a, b, expected) in [
        (Op::Add, DType::U8, DType::I8, DType::I16),
        (Op::Add, DType::U64, DType::I8, DType::F64),
        (Op::Divide, DType::I8, DType::I8, DType::F64),
        (Op::Atan2, DType::I16, DType::Bool, DType::F32),
        (Op::Multiply, DType::F64, DType::Complex32, DType::Complex64),
        (Op::LogicalAnd, DType::F32, DType::I64, DType::Bool),
    ] {
        let actual = DynArray::apply(op, &[ones(a)?.into(), ones(b)?.into()])?.dtype();
        cx.same(format_args!("{op} of {a} and {b}"), actual, expected)?;
    }
    let (unsigned, signed) = (Array::from_slice(&cx.device, &[u32::MAX])?, Array::from_slice(&cx.device, &[-1i8, 1])?);
    cx.equal("u32 * i8", unsigned.as_dyn().multiply(signed)?.typed::<i64>()?, [-0xffff_ffff, 0xffff_ffff])
}

fn integers_compare_exactly_across_types(cx: &Context) -> Outcome {
    let signed = Array::from_slice(&cx.device, &[-1, i64::MAX - 1, i64::MAX])?.into_dyn();
    let unsigned = Array::from_slice(&cx.device, &[u64::MAX, i64::MAX as u64, i64::MAX as u64])?.into_dyn();
    let cases = [
        ("i64 < u64", signed.less(&unsigned)?, [true, true, false]),
        ("u64 == i64", unsigned.equal(&signed)?, [false, false, true]),
        ("u64 <= i64", unsigned.less_equal(&signed)?, [false, false, true]),
        ("u64 > -1", unsigned.greater(-1)?, [true; 3]),
        ("2^63 <= i64", DynArray::apply(Op::LessEqual, &[(1u64 << 63).into(), signed.into()])?, [false; 3]),
    ];
    eval(&cases.each_ref().map(|case| case.1.clone())[..])?;
    cases.into_iter().try_for_each(|(label, actual, expected)| cx.equal(label, actual.typed::<bool>()?, expected))
}

fn invalid_operands_are_rejected(cx: &Context) -> Outcome {
    let ones = |dtype, len: usize| DynArray::ones(&cx.device, dtype, len);
    let (bytes, reals) = (ones(DType::U8, 2)?, ones(DType::F32, 3)?);
    cx.refuses(bytes.add(300), ErrorKind::Argument, &["add", "300", "u8"])?;
    cx.refuses(bytes.add(&reals), ErrorKind::Shape, &["add", "[2]", "[3]"])?;
    cx.refuses(reals.bitwise_and(1), ErrorKind::Type, &["bitwise_and", "f32", "astype"])?;
    cx.refuses(reals.less(Complex64::I), ErrorKind::Type, &["less", "real numbers"])?;
    cx.refuses(ones(DType::Bool, 2)?.negative(), ErrorKind::Type, &["negative", "bool"])?;
    cx.refuses(ones(DType::I32, 2)?.pow(-1), ErrorKind::Argument, &["pow", "-1", "float"])?;
    cx.refuses(DynArray::apply(Op::Add, &[1.into(), 2.into()]), ErrorKind::Type, &["add", "must be an array"])?;
    cx.refuses(DynArray::apply(Op::Add, &[bytes.into()]), ErrorKind::Argument, &["add", "2 operands"])?;
    let long = ones(DType::F32, 1 << 40)?;
    let too_large = long.outer(&long)?;
    let product = DynArray::einsum("ij,kl,mn->", [&too_large; 3]).and_then(|product| product.item());
    cx.refuses(product, ErrorKind::Limit, &["too large"])?;
    let (short, long) = (Array::<f32>::ones(&cx.device, 2)?, Array::<f32>::ones(&cx.device, 3)?);
    cx.panics(|| short.hypot(&long), &["hypot", "[2]", "[3]"])
}
