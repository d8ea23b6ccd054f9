//! WGSL expressions as elementwise operations.

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(formulas_broadcast_and_fuse);
    group.add(formulas_work_in_f64).needs(DType::F64);
    group.add(formulas_stay_expressions);
}

fn formulas_broadcast_and_fuse(cx: &Context) -> Outcome {
    let text = "// Two steps; then a sum.\r\nlet root = triga_sqrt_f32(x);\r\nroot * gain + f32(n) // no semicolon";
    let mix = Formula::new("mix", ["x", "gain", "n"], text)?;
    let narrow =
        Formula::new("narrow", ["x"], "/* {a; /* b // */ c} */ // d\rselect(0, i32(x) * 3, x > 5 && x < 80);")?;
    let x = Array::from_slice(&cx.device, &[0.0f32, 3.0, 48.0])?;
    let n = Array::from_slice(&cx.device, &[0u8, 10])?.reshape([2, 1]);
    let mixed: Array<f32> = mix.apply([(x + 1.0).into(), 5.into(), n.into()])?;
    let result = narrow.apply::<i8>([(mixed + 1.0).into()])?.greater(0);

    cx.same("kernels", result.explain()?.kernels().len(), 1)?;
    // The last element is 3 * 46, which wraps.
    cx.equal("values", result, [true, true, true, true, true, false])
}

fn formulas_work_in_f64(cx: &Context) -> Outcome {
    let formula = Formula::new("offset", ["z", "by"], "triga_sqrt_T(z.y) + by + 0.1")?;
    let z = Array::from_slice(&cx.device, &[Complex64::new(0.0, 1.0)])?;
    let by = Array::from_slice(&cx.device, &[1e-12])?;
    cx.equal("sum", formula.apply::<f64>([z.into(), by.into()])?, [1.0 + 1e-12 + 0.1])
}

fn formulas_stay_expressions(cx: &Context) -> Outcome {
    let x = Array::<u32>::zeros(&cx.device, 3)?;
    let apply = |text: &str| Formula::new("mine", ["x"], text)?.apply::<u32>([(&x).into()]);
    for (text, word) in [
        ("x +", "expected expression"),
        ("", "expected expression"),
        ("y", "`y`"),
        ("f32(x)", "u32"),
        ("x /* unfinished", "no end"),
        ("return 300u; x", "no `return`"),
        ("x; } fn other() -> u32 { return 1; }", "braces"),
        ("array(1u, 2u)[x]", "index"),
        ("workgroupBarrier(); x", "other invocations"),
        ("subgroupAdd(x)", "other invocations"),
    ] {
        cx.refuses(apply(text), ErrorKind::Compile, &["mine", word])?;
    }
    cx.refuses(apply(&vec!["x"; 20_000].join(" + ")), ErrorKind::Limit, &["mine", "1024 operators"])?;
    cx.refuses(Formula::new("mine", ["x: u32, y"], "x"), ErrorKind::Argument, &["x: u32, y"])?;
    cx.refuses(Formula::new("two\nlines", ["x"], "x"), ErrorKind::Argument, &["not a name"])?;
    let pair = Formula::new("pair", ["a", "b"], "a + b")?;
    cx.refuses(pair.apply::<u32>([x.into()]), ErrorKind::Argument, &["pair", "not 1 operands"])
}
