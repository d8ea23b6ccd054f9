//! Writes a module as WGSL.

use std::fmt::{self, Display, Formatter, Write};

use super::expression::BinaryOperator;
use super::{
    Accumulator, Block, BufferElement, Callee, Declaration, Expression, FunctionDefinition, Intrinsic, Module,
    Statement, Type, WORKGROUP_SIZE,
};

impl Module {
    /// Its source, without the math prelude. The `f64` extension is enabled if it is used and `supports_f64`.
    pub fn write_wgsl(&self, supports_f64: bool) -> String {
        let mut writer = Writer { text: String::new(), depth: 0, binding_count: 0, accumulators: Vec::new() };
        writer.write_module(self).expect("writing to a String does not fail");
        // Templates and formulas are opaque, so only the text shows whether the type occurs.
        if supports_f64 && ["f64", "c64"].iter().any(|name| writer.text.contains(name)) {
            writer.text.insert_str(0, "enable wgpu_f64;\n");
        }
        writer.text
    }
}

struct Writer<'a> {
    text: String,
    depth: usize,
    binding_count: usize,
    accumulators: Vec<&'a Accumulator>,
}

impl<'a> Writer<'a> {
    fn write_line(&mut self, line: impl Display) -> fmt::Result {
        writeln!(self.text, "{:1$}{line}", "", 4 * self.depth)
    }

    fn write_module(&mut self, module: &'a Module) -> fmt::Result {
        writeln!(self.text, "alias Index = {};", if module.is_index64 { "u64" } else { "u32" })?;
        writeln!(self.text, "const {WORKGROUP_SIZE} = {}u;\n\nstruct Params {{", module.workgroup_size)?;
        for (name, member_type) in &module.parameters {
            writeln!(self.text, "    {name}: {member_type},")?;
        }
        writeln!(self.text, "}}\nvar<immediate> params: Params;\n")?;
        for declaration in &module.declarations {
            self.write_declaration(declaration)?;
        }
        self.write_paragraph_break();
        self.text.write_str(include_str!("entry_point.wgsl"))
    }

    fn write_paragraph(&mut self, text: &str) {
        self.write_paragraph_break();
        self.text.push_str(text);
        self.write_paragraph_break();
    }

    fn write_paragraph_break(&mut self) {
        while !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn write_declaration(&mut self, declaration: &'a Declaration) -> fmt::Result {
        match declaration {
            Declaration::Binding { name, element, is_writable } => {
                let (index, access) = (self.binding_count, if *is_writable { "read_write" } else { "read" });
                self.binding_count += 1;
                writeln!(self.text, "@group(0) @binding({index}) var<storage, {access}> {name}: array<{element}>;")?;
            }
            Declaration::WorkgroupArray { name, element, len } => {
                writeln!(self.text, "var<workgroup> {name}: array<{element}, {len}>;")?;
            }
            Declaration::Alias { name, target } => writeln!(self.text, "alias {name} = {target};")?,
            Declaration::Constant { name, value } => writeln!(self.text, "const {name} = {value}u;")?,
            Declaration::Function(function) => {
                self.write_paragraph_break();
                self.write_function(function)?;
                self.write_paragraph_break();
            }
            Declaration::Template(text) => self.write_paragraph(text),
            Declaration::Custom(custom) => self.write_paragraph(&custom.wgsl()),
        }
        Ok(())
    }

    fn write_function(&mut self, function: &'a FunctionDefinition) -> fmt::Result {
        let arguments: Vec<String> =
            function.arguments.iter().map(|(name, argument_type)| format!("{name}: {argument_type}")).collect();
        let result = function.result.as_ref().map(|result| format!("-> {result} ")).unwrap_or_default();
        self.write_block(format_args!("fn {}({}) {result}", function.name, arguments.join(", ")), &function.body)
    }

    fn write_block(&mut self, header: impl Display, block: &'a Block) -> fmt::Result {
        self.write_line(format_args!("{header}{{"))?;
        let outer_accumulator_count = self.accumulators.len();
        self.depth += 1;
        for statement in block {
            self.write_statement(statement)?;
        }
        self.depth -= 1;
        self.accumulators.truncate(outer_accumulator_count);
        self.write_line("}")
    }

    fn write_statement(&mut self, statement: &'a Statement) -> fmt::Result {
        match statement {
            Statement::Let { name, value } => self.write_line(format_args!("let {name} = {value};")),
            Statement::Var { name, value } => self.write_line(format_args!("var {name} = {value};")),
            Statement::Assign { variable: name, value } | Statement::Reset { accumulator: name, value } => {
                self.write_line(format_args!("{name} = {value};"))
            }
            Statement::Accumulators(accumulators) => {
                self.accumulators.extend(accumulators);
                for Accumulator { name, initial, .. } in accumulators {
                    self.write_line(format_args!("var {name} = {initial};"))?;
                }
                Ok(())
            }
            Statement::Accumulate { accumulator: name, term } => {
                let accumulator = self.accumulators.iter().rfind(|accumulator| accumulator.name == *name);
                let combine = &accumulator.expect("the accumulator is in scope").combine;
                self.write_line(format_args!("{name} = {combine}({name}, {term});"))
            }
            Statement::Scope(body) => self.write_block("", body),
            Statement::If { condition, body } => self.write_block(format_args!("if {condition} "), body),
            Statement::For { counter, condition, step, body } => {
                self.write_block(format_args!("for (; {condition}; {counter} += {step}) "), body)
            }
            Statement::Loop(body) => self.write_block("loop ", body),
            Statement::Break => self.write_line("break;"),
            Statement::Barrier => self.write_line("workgroupBarrier();"),
            Statement::Store { element, value } => self.write_line(format_args!("{element} = {value};")),
            Statement::Atomic { operator, element, value } => {
                self.write_line(format_args!("atomic{operator:?}(&{element}, {value});"))
            }
            Statement::Call { callee, arguments } => self.write_line(format_args!("{callee}{};", Arguments(arguments))),
            Statement::Return(None) => self.write_line("return;"),
            Statement::Return(Some(value)) => self.write_line(format_args!("return {value};")),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index => f.write_str("Index"),
            Self::Element(dtype) => f.write_str(dtype.wgsl()),
            Self::Vec4 => f.write_str("vec4"),
            Self::Atomic(element) => write!(f, "atomic<{element}>"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

impl Display for Intrinsic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        use triga_core::shader::Intrinsic::{Math, Subword};
        match *self {
            Self::Min => f.write_str("min"),
            Self::Select => f.write_str("select"),
            Self::DivideVec4 => Math { function: "divide_vec4", type_name: "f32" }.fmt(f),
            Self::SqrtVec4 => Math { function: "sqrt_vec4", type_name: "f32" }.fmt(f),
            Self::SubwordLoad { bit_count, ref binding } => Subword { is_store: false, bit_count, binding }.fmt(f),
            Self::SubwordStore { bit_count, ref binding } => Subword { is_store: true, bit_count, binding }.fmt(f),
        }
    }
}

impl Display for Callee {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Intrinsic(intrinsic) => intrinsic.fmt(f),
            Self::Function(name) => f.write_str(name),
        }
    }
}

impl Display for BufferElement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.binding, self.index)
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::U32(value) => write!(f, "{value}u"),
            Self::Mask(value) => write!(f, "{value:#x}u"),
            Self::Name(name) => f.write_str(name),
            Self::Parameter(name) => write!(f, "params.{name}"),
            Self::LogicalNot(operand) => write!(f, "!{}", Operand(operand, |_| false)),
            Self::BitwiseNot(operand) => write!(f, "~{}", Operand(operand, |_| false)),
            Self::Binary(operator, operands) => {
                let left =
                    Operand(&operands[0], |inner| inner.binds_tighter(*operator) || inner.chains_with(*operator));
                let right = Operand(&operands[1], |inner| inner.binds_tighter(*operator));
                write!(f, "{left} {} {right}", operator.symbol())
            }
            Self::Construct(result, arguments) => write!(f, "{result}{}", Arguments(arguments)),
            Self::Component(vector, index) => write!(f, "{}[{index}]", Operand(vector, |_| false)),
            Self::Load(element) => element.fmt(f),
            Self::AtomicLoad(element) => write!(f, "atomicLoad(&{element})"),
            Self::CompareExchange(element, values) => {
                write!(f, "atomicCompareExchangeWeak(&{element}, {}, {}).exchanged", values[0], values[1])
            }
            Self::Call(callee, arguments) => write!(f, "{callee}{}", Arguments(arguments)),
            Self::Apply { function, operand, result, arguments } => {
                let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
                f.write_str(&function.wgsl(*operand, *result, &arguments))
            }
        }
    }
}

/// An argument list in parentheses.
struct Arguments<'a>(&'a [Expression]);

impl Display for Arguments<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('(')?;
        for (index, argument) in self.0.iter().enumerate() {
            write!(f, "{}{argument}", if index > 0 { ", " } else { "" })?;
        }
        f.write_char(')')
    }
}

/// An operand, with a predicate for the binary operators that need no parentheses in its position.
struct Operand<'a, F: Fn(BinaryOperator) -> bool>(&'a Expression, F);

impl<F: Fn(BinaryOperator) -> bool> Display for Operand<'_, F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let needs_parentheses = match self.0 {
            Expression::Binary(operator, _) => !self.1(*operator),
            Expression::Apply { .. } => true,
            _ => false,
        };
        if needs_parentheses { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

impl BinaryOperator {
    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Less => "<",
            Self::Greater => ">",
            Self::Equal => "==",
            Self::NotEqual => "!=",
        }
    }

    /// `None` for shifts and bitwise operators, which WGSL does not let mix with others.
    fn precedence(self) -> Option<u8> {
        match self {
            Self::Multiply | Self::Divide => Some(2),
            Self::Add | Self::Subtract => Some(1),
            Self::Less | Self::Greater | Self::Equal | Self::NotEqual => Some(0),
            Self::And | Self::Or | Self::Xor | Self::ShiftLeft | Self::ShiftRight => None,
        }
    }

    fn binds_tighter(self, outer: Self) -> bool {
        self.precedence().zip(outer.precedence()).is_some_and(|(inner, outer)| inner > outer)
    }

    /// Whether `a self b outer c` parses as `(a self b) outer c`.
    fn chains_with(self, outer: Self) -> bool {
        match self {
            Self::Add | Self::Subtract | Self::Multiply | Self::Divide => self.precedence() == outer.precedence(),
            Self::And | Self::Or | Self::Xor => self == outer,
            _ => false,
        }
    }
}
