//! Operations that are vectorized in arrays large enough to give each thread several elements.

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(quotients_and_roots_do_not_depend_on_size);
}

fn quotients_and_roots_do_not_depend_on_size(cx: &Context) -> Outcome {
    const SAMPLE: usize = 2048;
    let special = [0.0, 1.0, f32::INFINITY, f32::NAN, f32::MAX, f32::MIN_POSITIVE, f32::from_bits(3), 1e-24, 3e38];
    let mut random = cx.random();
    // One element in eight is special, so that a thread often has none, and often exactly one.
    let mut element = || match random.usize(..16) {
        0 => special[random.usize(..special.len())] * if random.bool() { 1.0 } else { -1.0 },
        1 => f32::from_bits(random.u32(..)),
        _ => 100.0 * random.f32(),
    };
    let mut pairs = Vec::from_iter((0..SAMPLE).map(|_| (element(), element())));
    for pair in pairs.iter_mut().filter(|(a, b)| [*a, *b, a / b].iter().any(|x| x.is_subnormal())) {
        *pair = if cx.capabilities().subnormals { *pair } else { (1.0, 3.0) };
    }
    let (a, b): (Vec<f32>, Vec<f32>) = pairs.iter().copied().unzip();
    let results = |copies: usize| -> Result<_> {
        let (a, b) =
            (Array::from_slice(&cx.device, &a.repeat(copies))?, Array::from_slice(&cx.device, &b.repeat(copies))?);
        Ok(((&a / b).to_vec()?, a.sqrt().to_vec()?))
    };

    let (quotients, roots) = results(1)?;
    let exact = |function: fn(f32, f32) -> f32| Vec::from_iter(pairs.iter().map(|&(a, b)| function(a, b)));
    cx.within_ulp("a / b", &quotients, exact(|a, b| a / b), 1.0)?;
    cx.within_ulp("sqrt(a)", &roots, exact(|a, _| a.sqrt()), 1.0)?;
    let copies = 2 * cx.capabilities().compute_units as usize;
    let (more_quotients, more_roots) = results(copies)?;
    cx.equal("a large a / b", more_quotients, quotients.repeat(copies))?;
    cx.equal("a large sqrt(a)", more_roots, roots.repeat(copies))
}
