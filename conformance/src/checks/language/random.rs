//! Random well-typed integer programs, each generated with a Rust closure that computes the expected result.

use std::rc::Rc;

use super::integers::{ARITHMETIC, BITS, Integer, SIGNED, format_operation};
use super::probe::{self, Row};
use crate::prelude::*;

const PROGRAMS_PER_KERNEL: usize = 6;

pub fn checks(group: &mut Group) {
    group.add_as("random_programs", |cx| check_random_programs(cx, 2));
    group.add_as("many_random_programs", |cx| check_random_programs(cx, 100)).thorough();
}

fn check_random_programs(cx: &Context, kernels: usize) -> Outcome {
    for _ in 0..kernels {
        let mut generator = Generator { random: cx.random(), loop_depth: 0, may_jump: true };
        let programs: Vec<_> = (0..PROGRAMS_PER_KERNEL).map(|_| generator.generate_sequence(10, 3)).collect();
        let (shared, template) =
            include_str!("random.wgsl").split_once("// Each program\n").expect("random.wgsl has two parts");
        let instance = |(i, program): (usize, &Code<Flow>)| {
            template.replace("NAME", &format!("{i}")).replace("BODY", &program.text)
        };
        let shader = shared.to_string() + &programs.iter().enumerate().map(instance).collect::<String>();

        let (random, edges) = (&mut generator.random, Integer::U32.edge_cases());
        let mut input = |_| if random.bool() { edges[random.usize(..edges.len())] as u32 } else { random.u32(..) };
        let rows: Vec<Row> = (0..probe::WORKGROUP_SIZE).map(|_| std::array::from_fn(&mut input)).collect();
        for (i, program) in programs.iter().enumerate() {
            let outcome =
                probe::check_outputs(cx, &shader, &i.to_string(), &rows, &|_, row| State::new(row).run(program));
            outcome
                .map_err(|failure| Failure::new(format_args!("{}\n{}", failure.message(), instance((i, program)))))?;
        }
    }
    Ok(())
}

/// The variables of random.wgsl, as bits.
struct State {
    scalars: [u32; 4],
    cells: [u32; 5],
    lanes: [u32; 3],
    trace: u32,
    /// The counter of each loop that is running.
    counters: Vec<u32>,
}

impl State {
    fn new([a, b, c, d, e, f, g, h]: Row) -> Self {
        Self { scalars: [a, b, c, d], cells: [e, 0, f, 0, 0], lanes: [g, h, 1], trace: 0, counters: Vec::new() }
    }

    fn run(mut self, program: &Code<Flow>) -> Vec<u32> {
        (program.run)(&mut self);
        [&self.scalars[..], &self.cells, &self.lanes, &[self.trace]].concat()
    }

    fn update_trace(&mut self, x: u32) {
        self.trace = self.trace.wrapping_mul(31).wrapping_add(x);
    }

    fn get_cell_mut(&mut self, lvalue: Lvalue) -> Option<&mut u32> {
        match lvalue {
            Lvalue::Scalar(i) => self.scalars.get_mut(i),
            Lvalue::Cell(i) => self.cells.get_mut(i),
            Lvalue::Lane(i) => self.lanes.get_mut(i),
        }
    }

    fn read(&mut self, lvalue: Lvalue) -> u32 {
        self.get_cell_mut(lvalue).map_or(0, |cell| *cell)
    }

    fn write(&mut self, lvalue: Lvalue, x: u32) {
        self.get_cell_mut(lvalue).into_iter().for_each(|cell| *cell = x);
    }
}

/// A variable, or an element that may be out of range.
#[derive(Clone, Copy)]
enum Lvalue {
    Scalar(usize),
    Cell(usize),
    Lane(usize),
}

/// How a statement ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Next,
    Break,
    Continue,
    Return,
}

/// WGSL source, and an equivalent Rust closure.
struct Code<T> {
    text: String,
    run: Rc<dyn Fn(&mut State) -> T>,
}

fn make_code<T>(text: String, run: impl Fn(&mut State) -> T + 'static) -> Code<T> {
    Code { text, run: Rc::new(run) }
}

/// Generates no constant expressions, because WGSL rejects constants that overflow or divide by zero.
struct Generator {
    random: Random,
    /// The loop nesting depth of the statement being generated.
    loop_depth: usize,
    /// False in a `continuing` block, which nothing may jump out of.
    may_jump: bool,
}

impl Generator {
    fn choose_type(&mut self) -> Integer {
        if self.random.bool() { Integer::I32 } else { Integer::U32 }
    }

    fn generate_lvalue(&mut self, ty: Integer, depth: u32) -> Code<Lvalue> {
        let is_signed = ty == Integer::I32;
        if depth == 0 || self.random.bool() {
            let i = self.random.usize(..2) + if is_signed { 0 } else { 2 };
            return make_code(format!("x{i}"), move |_| Lvalue::Scalar(i));
        }
        let Code { text, run } = self.generate_value(Integer::I32, depth - 1);
        let (name, lvalue): (_, fn(usize) -> Lvalue) =
            if is_signed { ("aggregate.cells", Lvalue::Cell) } else { ("aggregate.lanes", Lvalue::Lane) };
        make_code(format!("{name}[{text} % 6]"), move |state| lvalue((run(state) as i32 % 6) as usize))
    }

    fn generate_value(&mut self, ty: Integer, depth: u32) -> Code<u32> {
        match self.random.u8(..if depth == 0 { 3 } else { 12 }) {
            0 if self.loop_depth > 0 => {
                let i = self.random.usize(..self.loop_depth);
                make_code(format!("{}(i{i})", ty.name), move |state| state.counters[i])
            }
            0..=3 => {
                let Code { text, run } = self.generate_lvalue(ty, depth);
                make_code(text, move |state| {
                    let lvalue = run(state);
                    state.read(lvalue)
                })
            }
            4 => {
                let (i, Code { text, run }) = (self.random.usize(2..4), self.generate_value(Integer::U32, depth - 1));
                make_code(format!("{}(exchange(&x{i}, {text}))", ty.name), move |state| {
                    let new = run(state);
                    state.update_trace(new);
                    std::mem::replace(&mut state.scalars[i], new)
                })
            }
            _ => self.generate_operation(ty, depth - 1),
        }
    }

    fn generate_operation(&mut self, ty: Integer, depth: u32) -> Code<u32> {
        let operations = [ARITHMETIC, BITS, if ty == Integer::I32 { SIGNED } else { &[] }].concat();
        let (text, compute) = operations[self.random.usize(..operations.len())];
        let count = ["$a", "$b", "$c", "$d"].iter().filter(|slot| text.contains(*slot)).count();
        let operands: Vec<_> = (0..count).map(|_| self.generate_value(ty, depth)).collect();
        make_code(
            format_operation(text, ty, &operands.iter().map(|operand| &*operand.text).collect::<Vec<_>>()),
            move |state| {
                let values =
                    std::array::from_fn(|i| operands.get(i).map_or(0, |operand| ty.wrap((operand.run)(state).into())));
                compute(ty, values) as u32
            },
        )
    }

    fn generate_condition(&mut self, depth: u32) -> Code<bool> {
        if depth > 0 && self.random.u8(..3) == 0 {
            let (a, b, is_and) =
                (self.generate_condition(depth - 1), self.generate_condition(depth - 1), self.random.bool());
            let text = format!("({} {} {})", a.text, if is_and { "&&" } else { "||" }, b.text);
            return make_code(text, move |state| if (a.run)(state) == is_and { (b.run)(state) } else { !is_and });
        }
        let ty = self.choose_type();
        let (a, b) = (self.generate_value(ty, 1), self.generate_value(ty, 1));
        make_code(format!("({} <= {})", a.text, b.text), move |state| {
            ty.wrap((a.run)(state).into()) <= ty.wrap((b.run)(state).into())
        })
    }

    fn generate_sequence(&mut self, length: usize, depth: u32) -> Code<Flow> {
        let statements: Vec<_> = (0..length).map(|_| self.generate_statement(depth)).collect();
        make_code(statements.iter().map(|statement| format!("{}\n", statement.text)).collect(), move |state| {
            statements
                .iter()
                .map(|statement| (statement.run)(state))
                .find(|&flow| flow != Flow::Next)
                .unwrap_or(Flow::Next)
        })
    }

    fn generate_block(&mut self, depth: u32) -> Code<Flow> {
        let length = self.random.usize(1..4);
        self.generate_sequence(length, depth - 1)
    }

    fn generate_statement(&mut self, depth: u32) -> Code<Flow> {
        match self.random.u8(..if depth == 0 { 6 } else { 10 }) {
            0 | 1 if self.may_jump && self.loop_depth > 0 => self.generate_jump(),
            0..=5 => self.generate_assignment(),
            6 => {
                let (test, accept, reject) =
                    (self.generate_condition(2), self.generate_block(depth), self.generate_block(depth));
                let text = format!("if {} {{\n{}}} else {{\n{}}}", test.text, accept.text, reject.text);
                make_code(text, move |state| if (test.run)(state) { (accept.run)(state) } else { (reject.run)(state) })
            }
            7 => self.generate_switch(depth),
            _ => self.generate_loop(depth),
        }
    }

    /// Generates `+=`, so that no earlier result is lost.
    fn generate_assignment(&mut self) -> Code<Flow> {
        let ty = self.choose_type();
        let (lvalue, value) = (self.generate_lvalue(ty, 1), self.generate_value(ty, 2));
        make_code(format!("{} += {};", lvalue.text, value.text), move |state| {
            let lvalue = (lvalue.run)(state);
            let sum = state.read(lvalue).wrapping_add((value.run)(state));
            state.write(lvalue, sum);
            Flow::Next
        })
    }

    fn generate_jump(&mut self) -> Code<Flow> {
        let jumps = [
            ("break", Flow::Break),
            ("continue", Flow::Continue),
            ("return Outcome(x0, x1, x2, x3, aggregate)", Flow::Return),
        ];
        let (test, (word, flow)) = (self.generate_condition(1), jumps[self.random.usize(..5) / 2]);
        make_code(
            format!("if {} {{ {word}; }}", test.text),
            move |state| if (test.run)(state) { flow } else { Flow::Next },
        )
    }

    fn generate_switch(&mut self, depth: u32) -> Code<Flow> {
        let (selector, clauses) =
            (self.generate_value(Integer::I32, 1), [self.generate_block(depth), self.generate_block(depth)]);
        let [first, second] = clauses.each_ref().map(|clause| &clause.text);
        let text = format!(
            "switch {} % 4 {{ case 0, -1: {{\n{first}}} case 2: {{}} default: {{\n{second}}} }}",
            selector.text
        );
        make_code(text, move |state| {
            let flow = match (selector.run)(state) as i32 % 4 {
                0 | -1 => (clauses[0].run)(state),
                2 => Flow::Next,
                _ => (clauses[1].run)(state),
            };
            if flow == Flow::Break { Flow::Next } else { flow }
        })
    }

    fn generate_loop(&mut self, depth: u32) -> Code<Flow> {
        let (i, count, may_jump) = (self.loop_depth, self.random.u32(1..5), self.may_jump);
        self.loop_depth += 1;
        let body = self.generate_block(depth);
        self.may_jump = false;
        let continuing = self.generate_statement((depth - 1).min(1));
        (self.loop_depth, self.may_jump) = (i, may_jump);
        let end = format!("continuing {{\n{}\ni{i}++; break if i{i} == {count}u; }}", continuing.text);
        make_code(format!("{{ var i{i}: u32; loop {{\n{}{end} }} }}", body.text), move |state| {
            state.counters.push(0);
            let flow = loop {
                match (body.run)(state) {
                    Flow::Break => break Flow::Next,
                    Flow::Return => break Flow::Return,
                    Flow::Next | Flow::Continue => (continuing.run)(state),
                };
                state.counters[i] += 1;
                if state.counters[i] == count {
                    break Flow::Next;
                }
            };
            state.counters.pop();
            flow
        })
    }
}
