//! Barriers under uniform control flow, next to branches that differ between invocations: random programs, against a
//! model that runs a workgroup in lockstep.

use crate::prelude::*;

const LANE_COUNT: usize = 8;
const WORKGROUP_COUNT: usize = 24;

pub fn checks(group: &mut Group) {
    group.add(a_branch_follows_a_conditional_barrier);
    group.add_as("random_barrier_programs", |cx| check_random_programs(cx, 2));
    group.add_as("many_random_barrier_programs", |cx| check_random_programs(cx, 40)).thorough();
}

fn a_branch_follows_a_conditional_barrier(cx: &Context) -> Outcome {
    let source = "
        var<immediate> limits: vec2<u32>;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;

        @compute @workgroup_size(8)
        fn main(@builtin(workgroup_id) group_id: vec3<u32>, @builtin(local_invocation_id) local_id: vec3<u32>) {
            if group_id.x >= limits.x { return; }
            workgroupBarrier();
            if local_id.x < limits.y { y[local_id.x] = 1u; }
        }";
    let (kernel, mut y) = (cx.device.kernel(source, "main")?, Buffer::<u32>::zeros(&cx.device, 8)?);
    cx.device.queue().launch(&kernel).bind("y", &mut y).set("limits", [1u32, 3]).workgroups([2]).submit()?;
    cx.equal("y", &y, [1, 1, 1, 0, 0, 0, 0, 0])
}

fn check_random_programs(cx: &Context, program_count: usize) -> Outcome {
    for _ in 0..program_count {
        let program = generate_block(&mut cx.random(), Position::FUNCTION, 3);
        let mut functions = String::new();
        let body = format_block(&program, &mut functions);
        let source = format!("{}{functions}fn run(u: u32) {{\n{body}}}\n", include_str!("barriers.wgsl"));
        let kernel = cx.device.kernel(&source, "main")?;
        let mut traces = Buffer::<u32>::zeros(&cx.device, WORKGROUP_COUNT * LANE_COUNT)?;
        cx.device.queue().launch(&kernel).bind("traces", &mut traces).workgroups([WORKGROUP_COUNT]).submit()?;
        let expected = (0..WORKGROUP_COUNT as u32).flat_map(|group| {
            let mut model = Model::default();
            model.run_block(&program, group, u8::MAX);
            model.traces
        });
        cx.equal("traces", &traces, Vec::from_iter(expected)).map_err(|failure| failure.with_context(&source))?;
    }
    Ok(())
}

/// A small number, computed from the uniform value `u` or from the invocation's index.
#[derive(Clone, Copy)]
struct Selector {
    is_uniform: bool,
    offset: u32,
}

impl Selector {
    fn format_wgsl(self) -> String {
        format!("reduce({} + {}u)", if self.is_uniform { "u" } else { "lane" }, self.offset)
    }

    /// Returns the mask of the lanes for which the selector's value passes `test`.
    fn select_lanes(self, u: u32, test: impl Fn(u32) -> bool) -> u8 {
        let get_value =
            |lane| ((if self.is_uniform { u } else { lane } + self.offset).wrapping_mul(0x9e37_79b9) >> 16) % 3;
        (0..LANE_COUNT as u32).map(|lane| u8::from(test(get_value(lane))) << lane).sum()
    }
}

#[derive(Clone, Copy)]
enum Jump {
    Break,
    Continue,
    Return,
}

enum Statement {
    Record(u32),
    Barrier,
    /// Each invocation records its neighbour's trace.
    Exchange,
    JumpIfZero(Selector, Jump),
    If(Selector, [Vec<Statement>; 2]),
    Switch(Selector, [Vec<Statement>; 2]),
    Loop(Selector, Vec<Statement>),
    Call(Vec<Statement>),
}

/// What WGSL's uniformity rules allow at a position in a program.
#[derive(Clone, Copy)]
struct Position {
    is_uniform: bool,
    /// For each [`Jump`] that has a target, whether it must be uniform because it may skip a barrier.
    skips_barrier: [Option<bool>; 3],
}

impl Position {
    const FUNCTION: Self = Self { is_uniform: true, skips_barrier: [None, None, Some(false)] };

    fn with_target(mut self, jump: Jump, skips_barrier: bool) -> Self {
        self.skips_barrier[jump as usize] = Some(skips_barrier);
        self
    }

    fn before_barrier(self) -> Self {
        Self { skips_barrier: self.skips_barrier.map(|target| target.map(|_| true)), ..self }
    }
}

/// Generates statements that may contain barriers, followed by statements that may diverge.
fn generate_block(random: &mut Random, position: Position, depth: u32) -> Vec<Statement> {
    let mut block = Vec::new();
    if position.is_uniform {
        block.extend((0..random.u32(1..3)).map(|_| generate_statement(random, position.before_barrier(), depth)));
        block.push(generate_statement(random, position, depth));
    }
    let divergent = Position { is_uniform: false, ..position };
    block.extend((0..random.u32(1..3)).map(|_| generate_statement(random, divergent, depth.min(1))));
    block
}

fn generate_statement(random: &mut Random, position: Position, depth: u32) -> Statement {
    let selector = Selector { is_uniform: position.is_uniform || random.u8(..4) == 0, offset: random.u32(..100) };
    let (choice, jump) = (random.u8(..if depth == 0 { 4 } else { 10 }), random.usize(..3));
    let mut generate_inner = |position| generate_block(random, position, depth - 1);
    match choice {
        0 if position.is_uniform => Statement::Barrier,
        1 if position.is_uniform => Statement::Exchange,
        2 if position.skips_barrier[jump].is_some_and(|skips| position.is_uniform || !skips) => {
            Statement::JumpIfZero(selector, [Jump::Break, Jump::Continue, Jump::Return][jump])
        }
        4 | 5 => Statement::If(selector, [position; 2].map(generate_inner)),
        6 => {
            // After a divergent `break`, control flow is also non-uniform after the `switch`, if it has another exit.
            let inner = position.with_target(Jump::Break, position.skips_barrier.contains(&Some(true)));
            Statement::Switch(selector, [inner; 2].map(generate_inner))
        }
        7 | 8 => {
            let inner = position.with_target(Jump::Break, false).with_target(Jump::Continue, false);
            Statement::Loop(selector, generate_inner(if position.is_uniform { inner.before_barrier() } else { inner }))
        }
        9 => Statement::Call(generate_inner(Position { is_uniform: position.is_uniform, ..Position::FUNCTION })),
        _ => Statement::Record(selector.offset),
    }
}

/// Returns a block's WGSL, and adds the functions that it calls to `functions`.
fn format_block(block: &[Statement], functions: &mut String) -> String {
    let format_statement = |statement: &Statement| match statement {
        Statement::Record(value) => format!("record({value}u);\n"),
        Statement::Barrier => "workgroupBarrier();\n".into(),
        Statement::Exchange => "record(exchange());\n".into(),
        Statement::JumpIfZero(selector, jump) => {
            format!("if {} == 0u {{ {}; }}\n", selector.format_wgsl(), ["break", "continue", "return"][*jump as usize])
        }
        Statement::If(selector, arms) => {
            let [accept, reject] = arms.each_ref().map(|arm| format_block(arm, functions));
            format!("if {} != 0u {{\n{accept}}} else {{\n{reject}}}\n", selector.format_wgsl())
        }
        Statement::Switch(selector, clauses) => {
            let [one, default] = clauses.each_ref().map(|clause| format_block(clause, functions));
            let selector = selector.format_wgsl();
            format!("switch {selector} {{\ncase 0u, 7u {{}}\ndefault {{\n{default}}}\ncase 1u {{\n{one}}}\n}}\n")
        }
        Statement::Loop(count, body) => {
            let (count, body) = (count.format_wgsl(), format_block(body, functions));
            format!("for (var i = 0u; i < {count}; i++) {{\nlet u = 3u * u + i;\n{body}}}\n")
        }
        Statement::Call(body) => {
            let body = format_block(body, functions);
            let name = format!("function_{}", functions.len());
            *functions += &format!("fn {name}(u: u32) {{\n{body}}}\n");
            format!("{name}(u);\n")
        }
    };
    block.iter().map(format_statement).collect()
}

#[derive(Default)]
struct Model {
    traces: [u32; LANE_COUNT],
    /// For each [`Jump`], the mask of the lanes that have jumped and not yet reached its target.
    jumping: [u8; 3],
}

impl Model {
    fn record(&mut self, values: [u32; LANE_COUNT], mask: u8) {
        for lane in (0..LANE_COUNT).filter(|lane| mask >> lane & 1 == 1) {
            self.traces[lane] =
                self.traces[lane].wrapping_mul(31).wrapping_add(values[lane]).wrapping_add(lane as u32 + 1);
        }
    }

    /// Runs a block that is the target of `jump`, and returns the mask of the lanes that took it.
    fn run_target(&mut self, jump: Jump, run: impl FnOnce(&mut Self)) -> u8 {
        let outer = self.jumping[jump as usize];
        run(self);
        std::mem::replace(&mut self.jumping[jump as usize], outer) & !outer
    }

    fn run_block(&mut self, block: &[Statement], u: u32, mut mask: u8) {
        for statement in block {
            mask = self.jumping.iter().fold(mask, |mask, jumping| mask & !jumping);
            let select = |selector: &Selector, value| mask & selector.select_lanes(u, |actual| actual == value);
            match statement {
                Statement::Record(value) => self.record([*value; LANE_COUNT], mask),
                Statement::Barrier => {}
                Statement::Exchange => {
                    self.record(std::array::from_fn(|lane| self.traces[(lane + 1) % LANE_COUNT]), mask);
                }
                Statement::JumpIfZero(selector, jump) => self.jumping[*jump as usize] |= select(selector, 0),
                Statement::If(selector, [accept, reject]) => {
                    self.run_block(accept, u, mask & !select(selector, 0));
                    self.run_block(reject, u, select(selector, 0));
                }
                Statement::Switch(selector, clauses) => {
                    for (clause, value) in clauses.iter().zip(1..) {
                        self.run_target(Jump::Break, |model| model.run_block(clause, u, select(selector, value)));
                    }
                }
                Statement::Loop(count, body) => {
                    self.run_target(Jump::Break, |model| {
                        for i in 0..2 {
                            let looping = mask & count.select_lanes(u, |count| i < count);
                            model.run_target(Jump::Continue, |model| model.run_block(body, 3 * u + i, looping));
                        }
                    });
                }
                Statement::Call(body) => _ = self.run_target(Jump::Return, |model| model.run_block(body, u, mask)),
            }
        }
    }
}
