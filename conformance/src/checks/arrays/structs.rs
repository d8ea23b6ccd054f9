//! Structs of arrays.

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(one_integrator_accepts_any_state);
    group.add(operators_work_array_by_array);
    group.add(flattening_can_be_undone);
    group.add(fields_are_evaluated_together);
    group.add(types_may_be_mixed);
    group.add(mismatches_are_rejected);
}

#[derive(Clone, Arrays)]
struct Spring<T: Float> {
    position: Array<T>,
    velocity: Array<T>,
    #[arrays(skip)]
    stiffness: f64,
}

#[derive(Arrays)]
struct Nested(Spring<f32>, Vec<Array<f32>>, Option<Box<Array<f32>>>);

#[derive(Arrays)]
struct Particles {
    charge: Array<i32>,
    mass: Array<f32>,
}

fn make_spring(cx: &Context) -> Result<Spring<f32>> {
    let position = Array::from_slice(&cx.device, &[1.0, 2.0, -4.0])?;
    Ok(Spring { position, velocity: Array::from_slice(&cx.device, &[0.0, 8.0, 2.0])?, stiffness: 4.0 })
}

fn step_rk4<T: Float, S: Fields<T>>(y: &S, dt: f64, derivative: impl Fn(&S) -> S) -> S {
    let k1 = derivative(y);
    let k2 = derivative(&y.add_scaled(dt / 2.0, &k1));
    let k3 = derivative(&y.add_scaled(dt / 2.0, &k2));
    let k4 = derivative(&y.add_scaled(dt, &k3));
    y.add_scaled(dt / 6.0, &k1.plus(&k4).add_scaled(2.0, &k2.plus(&k3)))
}

fn one_integrator_accepts_any_state(cx: &Context) -> Outcome {
    let mut named = make_spring(cx)?;
    let mut pair = (named.position.clone(), named.velocity.clone());
    let mut list = named.fields();
    for _ in 0..20 {
        named = step_rk4(&named, 0.025, |s| Spring {
            position: s.velocity.clone(),
            velocity: &s.position * -s.stiffness,
            ..*s
        });
        pair = step_rk4(&pair, 0.025, |(x, v)| (v.clone(), x * -4.0));
        list = step_rk4(&list, 0.025, |y| vec![y[1].clone(), &y[0] * -4.0]);
        eval(&named).and(eval(&pair)).and(eval(&list))?;
    }
    let exact = [(1.0, 0.0), (2.0, 8.0), (-4.0, 2.0)].map(|(x, v)| x * 1f64.cos() + v / 2.0 * 1f64.sin());
    cx.close("a struct", &named.position, exact, 1e-5, 0.0)?;
    cx.equal("a tuple", pair.0, named.position.to_vec()?)?;
    cx.equal("a Vec", &list[0], named.position.to_vec()?)
}

fn operators_work_array_by_array(cx: &Context) -> Outcome {
    let a = make_spring(cx)?;
    let mut b = (2.0 * &a - &a / 2.0) * &a.position + -a.clone();
    b += &a;
    b *= 2;
    let c = b.zip(&a, |b, a| b - a).map(|x| x.abs()).minus(&a.scaled(0.5));
    cx.same("a skipped field", c.stiffness, 4.0)?;
    cx.equal("the fields", c.flatten(), [1.5, 9.0, 54.0, 0.0, 36.0, 25.0])
}

fn flattening_can_be_undone(cx: &Context) -> Outcome {
    let matrix = Array::from_shape_slice(&cx.device, [2, 2], &[5.0, 6.0, 7.0, 8.0])?;
    let state = Nested(make_spring(cx)?, vec![matrix.t(), matrix.slice(s![..0])], Some(matrix.sum().into()));
    let flat = state.flatten();
    cx.equal("flattened", &flat, [1.0, 2.0, -4.0, 0.0, 8.0, 2.0, 5.0, 7.0, 6.0, 8.0, 26.0])?;
    let restored = state.unflatten(&-flat);
    cx.same(
        "the shapes",
        restored.arrays().iter().map(|array| array.shape()).collect::<Vec<_>>(),
        [&[3][..], &[3], &[2, 2], &[0, 2], &[]],
    )?;
    cx.equal("the matrix", &restored.1[0], [-5.0, -7.0, -6.0, -8.0])
}

fn fields_are_evaluated_together(cx: &Context) -> Outcome {
    let a = make_spring(cx)?;
    let next = &a * 3.0 + &a;
    cx.same("kernels planned", next.explain()?.kernels().len(), 1)?;
    let (next, profile) = cx.device.profile(|| next)?;
    let launches = profile.records.iter().filter(|record| record.work.kind() == profile::WorkKind::Kernel).count();
    cx.same("kernels launched", launches, 1)?;
    cx.equal("a field", next.velocity, [0.0, 32.0, 8.0])
}

fn make_particles(cx: &Context) -> Result<Particles> {
    Ok(Particles {
        charge: Array::from_slice(&cx.device, &[-1, 2])?,
        mass: Array::from_slice(&cx.device, &[0.5, 4.0])?,
    })
}

fn types_may_be_mixed(cx: &Context) -> Outcome {
    let doubled = (make_particles(cx)? * 2).to_device(&cx.fresh_device()?)?;
    verify!(doubled.mass.device() != &cx.device, "the arrays have not moved");
    cx.equal("integers", doubled.charge, [-2, 4])?;
    cx.equal("floats", doubled.mass, [1.0, 8.0])
}

fn mismatches_are_rejected(cx: &Context) -> Outcome {
    let (mixed, a) = (make_particles(cx)?, make_spring(cx)?);
    cx.panics(|| &mixed * 0.5, &["array 0", "i32"])?;
    cx.refuses(mixed.with_arrays(Vec::new()), ErrorKind::Shape, &["2 arrays", "0"])?;
    cx.panics(|| a.fields().plus(&vec![a.position.clone()]), &["do not match", "[2]", "[1]"])?;
    cx.panics(|| a.unflatten(&a.position), &["unflatten", "[6]", "[3]"])
}
