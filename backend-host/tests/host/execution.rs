//! Lockstep execution matches sequential execution for any batch shape.

use std::fmt::Write;

use triga_backend_host::Options;
use triga_core::ErrorKind;

use crate::Host;

fn open_host() -> Host {
    Host::new(Options::default())
}

struct Random(u64);

impl Random {
    fn next_below(&mut self, bound: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as u32 % bound
    }
}

/// A random program, which both prints as WGSL and runs in Rust.
enum Expression {
    Id,
    Constant(u32),
    Variable(usize),
    Element(Box<Self>),
    Input(Box<Self>),
    Binary(&'static str, Box<[Self; 2]>),
}

enum Statement {
    Set(usize, Expression),
    SetElement(Expression, Expression),
    /// Shadows a variable within a block.
    Shadow(usize, Expression, Vec<Self>),
    If([Expression; 2], Vec<Self>, Vec<Self>),
    Switch(Expression, Vec<Self>, Vec<Self>),
    For(Expression, Vec<Self>),
    Break,
    Continue,
    Return(Expression),
}

impl Random {
    fn generate_expression(&mut self, depth: u32) -> Expression {
        match self.next_below(if depth == 0 { 4 } else { 11 }) {
            0 => Expression::Id,
            1 => Expression::Constant([0, 1, 2, 3, 7, 64, 100, 1000, u32::MAX][self.next_below(9) as usize]),
            2 | 3 => Expression::Variable(self.next_below(3) as usize),
            4 => Expression::Element(self.generate_expression(depth - 1).into()),
            5 => Expression::Input(self.generate_expression(depth - 1).into()),
            _ => {
                let operator = ["+", "+", "-", "*", "/", "%", "&", "^"][self.next_below(8) as usize];
                Expression::Binary(
                    operator,
                    [self.generate_expression(depth - 1), self.generate_expression(depth - 1)].into(),
                )
            }
        }
    }

    fn generate_block(&mut self, depth: u32, in_loop: bool) -> Vec<Statement> {
        let statement = |this: &mut Self| match this.next_below(if depth == 0 { 3 } else { 9 }) {
            0 | 1 => Statement::Set(this.next_below(3) as usize, this.generate_expression(2)),
            2 => Statement::SetElement(this.generate_expression(1), this.generate_expression(2)),
            3 => Statement::Shadow(
                this.next_below(3) as usize,
                this.generate_expression(1),
                this.generate_block(depth - 1, in_loop),
            ),
            4 => Statement::Switch(
                this.generate_expression(1),
                this.generate_block(depth - 1, in_loop),
                this.generate_block(depth - 1, in_loop),
            ),
            5 | 6 => Statement::For(this.generate_expression(1), this.generate_block(depth - 1, true)),
            _ => {
                let (operands, mut accept) = (
                    [this.generate_expression(1), this.generate_expression(1)],
                    this.generate_block(depth - 1, in_loop),
                );
                accept.extend(match this.next_below(6) {
                    0 | 1 if in_loop => Some(Statement::Break),
                    2 if in_loop => Some(Statement::Continue),
                    3 => Some(Statement::Return(this.generate_expression(1))),
                    _ => None,
                });
                Statement::If(operands, accept, this.generate_block(depth - 1, in_loop))
            }
        };
        (0..self.next_below(4)).map(|_| statement(self)).collect()
    }
}

impl std::fmt::Display for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Id => write!(f, "id"),
            Self::Constant(value) => write!(f, "opaque({value}u)"),
            Self::Variable(variable) => write!(f, "v{variable}"),
            Self::Element(index) => write!(f, "a[{index} % 5]"),
            Self::Input(index) => write!(f, "input[{index}]"),
            Self::Binary(operator, operands) => write!(f, "({} {operator} {})", operands[0], operands[1]),
        }
    }
}

fn format_block(block: &[Statement]) -> String {
    let statements = block.iter().map(|statement| match statement {
        Statement::Set(variable, value) => format!("v{variable} = {value};"),
        Statement::SetElement(index, value) => format!("a[{index} % 5] = {value};"),
        Statement::Shadow(variable, value, body) => format!("{{ var v{variable} = {value}; {} }}", format_block(body)),
        Statement::If([left, right], accept, reject) => {
            format!("if ({right} > {left}) {} else {}", format_block(accept), format_block(reject))
        }
        Statement::Switch(selector, odd, rest) => {
            format!("switch {selector} % 4 {{ default {} case 1, 3 {} }}", format_block(rest), format_block(odd))
        }
        Statement::For(count, body) => {
            format!("{{ let n = {count} % 4; for (var i = 0u; i < n; i++) {} }}", format_block(body))
        }
        Statement::Break => "break;".into(),
        Statement::Continue => "continue;".into(),
        Statement::Return(value) => format!("return {value};"),
    });
    format!("{{ {} }}\n", statements.collect::<String>())
}

enum Exit {
    Break,
    Continue,
    Return(u32),
}

struct Invocation<'a> {
    id: u32,
    variables: [u32; 3],
    array: [u32; 4],
    input: &'a [u32],
}

impl Invocation<'_> {
    fn evaluate(&self, expression: &Expression) -> u32 {
        match expression {
            Expression::Id => self.id,
            Expression::Constant(value) => *value,
            Expression::Variable(variable) => self.variables[*variable],
            Expression::Element(index) => *self.array.get(self.evaluate(index) as usize % 5).unwrap_or(&0),
            Expression::Input(index) => *self.input.get(self.evaluate(index) as usize).unwrap_or(&0),
            Expression::Binary(operator, operands) => {
                let (a, b) = (self.evaluate(&operands[0]), self.evaluate(&operands[1]));
                match *operator {
                    "+" => a.wrapping_add(b),
                    "-" => a.wrapping_sub(b),
                    "*" => a.wrapping_mul(b),
                    "/" => a.checked_div(b).unwrap_or(a),
                    "%" => a.checked_rem(b).unwrap_or(0),
                    "&" => a & b,
                    _ => a ^ b,
                }
            }
        }
    }

    fn run(&mut self, block: &[Statement]) -> Result<(), Exit> {
        for statement in block {
            match statement {
                Statement::Set(variable, value) => self.variables[*variable] = self.evaluate(value),
                Statement::SetElement(index, value) => {
                    let (index, value) = (self.evaluate(index) as usize % 5, self.evaluate(value));
                    self.array.get_mut(index).into_iter().for_each(|element| *element = value);
                }
                Statement::Shadow(variable, value, body) => {
                    let outer = self.variables[*variable];
                    self.variables[*variable] = self.evaluate(value);
                    let outcome = self.run(body);
                    self.variables[*variable] = outer;
                    outcome?;
                }
                Statement::If([left, right], accept, reject) => {
                    self.run(if self.evaluate(left) < self.evaluate(right) { accept } else { reject })?;
                }
                Statement::Switch(selector, odd, rest) => {
                    match self.run(if self.evaluate(selector) % 2 == 1 { odd } else { rest }) {
                        Err(Exit::Break) => {}
                        other => other?,
                    }
                }
                Statement::For(count, body) => {
                    for _ in 0..self.evaluate(count) % 4 {
                        match self.run(body) {
                            Err(Exit::Break) => break,
                            Err(Exit::Continue) => {}
                            other => other?,
                        }
                    }
                }
                Statement::Break => Err(Exit::Break)?,
                Statement::Continue => Err(Exit::Continue)?,
                Statement::Return(value) => Err(Exit::Return(self.evaluate(value)))?,
            }
        }
        Ok(())
    }
}

#[test]
fn random_control_flow_matches_plain_rust() {
    let (mut host, mut random) = (open_host(), Random(1));
    let input: Vec<_> = (0..1100).map(|_| random.next_below(40)).collect();
    for _ in 0..400 {
        let body: Vec<_> = (0..3).flat_map(|_| random.generate_block(3, false)).collect();
        let size = [1, 7, 32, 64, 100, 256][random.next_below(6) as usize];
        let source = format!(
            "fn opaque(x: u32) -> u32 {{ return x; }}
            fn f(id: u32) -> u32 {{
                var v0 = id; var v1 = 5u; var v2: u32; var a: array<u32, 4>;
                {}
                return v0 + 3 * v1 + 5 * v2 + 7 * a[0] + 11 * a[1] + 13 * a[2] + 17 * a[3];
            }}
            @compute @workgroup_size({size}) fn main(@builtin(global_invocation_id) id: vec3u) {{ output[id.x] = f(id.x); }}",
            format_block(&body)
        );
        let output = host.run(&source, [1200u32.div_ceil(size), 1, 1], &input, 1200).unwrap();
        for (id, actual) in (0..).zip(output) {
            let mut invocation = Invocation { id, variables: [id, 5, 0], array: [0; 4], input: &input };
            let expected = if let Err(Exit::Return(value)) = invocation.run(&body) {
                value
            } else {
                let terms = invocation.variables.iter().chain(&invocation.array).zip([1, 3, 5, 7, 11, 13, 17]);
                terms.fold(0u32, |sum, (value, weight)| sum.wrapping_add(value.wrapping_mul(weight)))
            };
            assert_eq!(actual, expected, "invocation {id} of\n{source}");
        }
    }
}

#[test]
fn ids_and_workgroup_memory_are_correct_for_any_shape() {
    let sizes = [[1, 1, 1], [5, 1, 1], [64, 1, 1], [1, 6, 1], [8, 8, 1], [16, 16, 1], [3, 5, 7], [1, 1, 2], [32, 8, 4]];
    for ([x, y, z], grid) in
        sizes.into_iter().flat_map(|size| [[7, 2, 1], [1, 5, 2], [1, 1, 3]].map(|grid| (size, grid)))
    {
        let n = x * y * z;
        let source = format!(
            "var<workgroup> codes: array<u32, {n}>;
            @compute @workgroup_size({x}, {y}, {z})
            fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32,
                    @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {{
                codes[local] += dot(id, vec3(1, 1000, 1000000));
                workgroupBarrier();
                output[((group.z * groups.y + group.y) * groups.x + group.x) * {n} + local] = codes[{n} - 1 - local];
            }}"
        );
        let unflatten = |i: u32, [x, y, _]: [u32; 3]| [i % x, i / x % y, i / x / y];
        let expected = (0..grid.iter().product::<u32>() * n).map(|i| {
            let (group, local) = (unflatten(i / n, grid), unflatten(n - 1 - i % n, [x, y, z]));
            (group[0] * x + local[0]) + (group[1] * y + local[1]) * 1000 + (group[2] * z + local[2]) * 1000000
        });
        let expected: Vec<_> = expected.collect();
        assert_eq!(
            open_host().run(&source, grid, &[], expected.len()).unwrap(),
            expected,
            "{:?} in {grid:?}",
            [x, y, z]
        );
    }
}

#[test]
fn workgroup_can_wait_for_its_predecessor() {
    let source = "@group(1) @binding(0) var<storage, read_write> totals: array<atomic<u32>>;
        @compute @workgroup_size(32) fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
            if i != 0 { return; }
            var before = 0u;
            while group.x > 0 && before == 0 { before = atomicLoad(&totals[group.x - 1]); }
            atomicStore(&totals[group.x], before + 1);
        }";
    assert_eq!(open_host().run(source, [500, 1, 1], &[], 500).unwrap(), (1..=500).collect::<Vec<_>>());
}

#[test]
fn subgroups_have_the_requested_size() {
    for size in [8, 32, 64] {
        let mut options = Options::default();
        options.capabilities.subgroup_size = Some(size);
        let source = "@compute @workgroup_size(80) fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x % 2 == 0 { output[id.x] = subgroupExclusiveAdd(1u) + 100 * subgroupBroadcastFirst(id.x); }
        }";
        let expected =
            (0..240).map(|id| if id % 2 == 0 { id % 80 % size / 2 + 100 * (id - id % 80 % size) } else { 0 });
        assert_eq!(Host::new(options).run(source, [3, 1, 1], &[], 240).unwrap(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn vectors_round_trip_through_every_address_space() {
    for n in 2..=4 {
        let source = format!(
            "@group(1) @binding(0) var<storage> source: array<vec{n}u>;
            @group(1) @binding(1) var<storage, read_write> sink: array<vec{n}u>;
            var<workgroup> tile: array<vec{n}u, 64>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
                tile[id.x % 64] = source[id.x];
                sink[id.x] = tile[id.x % 64] * 2;
                sink[id.x] += vec{n}(1u);
            }}"
        );
        let input: Vec<_> = (0..4004).collect();
        let expected: Vec<_> = input.iter().map(|i| if n == 3 && i % 4 == 3 { 0 } else { 2 * i + 1 }).collect();
        assert_eq!(open_host().run(&source, [40, 1, 1], &input, input.len()).unwrap(), expected);
    }
}

#[test]
fn kernel_that_unrolls_to_millions_of_values_is_rejected() {
    let source = format!(
        "fn work() {{ var table: array<u32, 16000>; output[0] += table[input[0]]; }}
        @compute @workgroup_size(1) fn main() {{ {} }}",
        "work();".repeat(300)
    );
    let (device, source) = (open_host().device, format!("{source}\n{}", crate::BUFFERS));
    let shader = triga_core::shader::Shader::parse(&source, "main", device.capabilities());
    assert_eq!(shader.err().map(|error| error.kind()), Some(ErrorKind::Limit));
}

#[test]
fn calls_and_branches_nest_deeply_up_to_a_limit() {
    // Each function calls the next one if none of its branches is taken.
    let run = |calls: u32, branches: u32| {
        let chain: String = (0..branches).map(|i| format!("if x == {i} {{ y = {}; }} else ", 2 * i)).collect();
        let mut source = format!("fn g{calls}(x: u32) -> u32 {{ return x; }}\n");
        for i in 0..calls {
            let next = i + 1;
            writeln!(source, "fn g{i}(x: u32) -> u32 {{ var y = 0u; {chain} {{ y = g{next}(x) + 1; }} return y; }}")
                .unwrap();
        }
        source += "@compute @workgroup_size(1) fn main() { output[0] = g0(input[0]); }";
        let thread = std::thread::Builder::new().stack_size(16 << 20);
        thread.spawn(move || open_host().run(&source, [1; 3], &[900], 1)).unwrap().join().unwrap()
    };
    assert_eq!(run(60, 30).unwrap(), [960]);
    assert_eq!(run(1, 1000).unwrap(), [1800]);
    assert_eq!(run(5, 1000).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn user_function_with_a_prelude_name_is_not_replaced() {
    let source = "fn triga_sqrt_f32(x: f32) -> f32 { return x + 1; }
        @compute @workgroup_size(1) fn main() { output[0] = u32(triga_sqrt_f32(f32(input[0]))); }";
    assert_eq!(open_host().run(source, [1; 3], &[16], 1).unwrap(), [17]);
}
