//! Bounds the work of naga's constant evaluator, from the tokens alone.
//!
//! The evaluator copies a constant as a tree wherever it is used, so each `const b = array(a, a);` doubles its work. It
//! also expands the zero value of an array or a struct, however large, before it detects that no operator accepts one.
//! This estimate only has to be valid for text that naga parses, since evaluation starts after parsing.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::diagnostic::Diagnostic;
use super::tokens::{TEMPLATE_END, TEMPLATE_START, Token, is_operator, is_word};
use crate::ErrorKind;

/// The maximum number of components in constants, counted once for each use of their names.
pub const MAX_CONSTANT_COMPONENTS: u64 = 1 << 21;
/// The maximum number of declarations at module scope. naga keeps a table with an entry per function and variable.
pub const MAX_DECLARATIONS: usize = 1 << 14;
/// The maximum number of members in a struct, including those of nested structs. naga traverses them as a tree.
pub const MAX_STRUCT_MEMBERS: u64 = 1 << 14;

/// The number of nesting levels whose sizes are tracked separately.
const LEVELS: usize = 6;

/// A type, as `rank` arrays around a base.
#[derive(Clone, Copy)]
struct Type<'a> {
    rank: u32,
    base: Base<'a>,
}

#[derive(Clone, Copy)]
enum Base<'a> {
    /// A scalar, vector or matrix of at most this many components, itself included.
    Numeric(u64),
    Struct(&'a str),
}

#[derive(Clone, Copy)]
struct Value<'a> {
    ty: Type<'a>,
    /// Upper bounds on the components of the value, of any part of it, of any part of such a part, and so on.
    sizes: [u64; LEVELS],
}

/// The meaning of a name or an expression.
#[derive(Clone, Copy)]
enum Symbol<'a> {
    Value(Value<'a>),
    Type(Type<'a>),
    /// `array`, without a template list.
    InferredArray,
    UserFunction,
}

/// Also represents any run-time value.
const SCALAR: Symbol<'static> = Symbol::Value(Value::new(Type::numeric(1)));

impl Type<'_> {
    const fn numeric(size: u64) -> Self {
        Self { rank: 0, base: Base::Numeric(size) }
    }

    /// `None` for an array or a struct.
    fn get_numeric_size(self) -> Option<u64> {
        if let Self { rank: 0, base: Base::Numeric(size) } = self { Some(size) } else { None }
    }
}

impl<'a> Value<'a> {
    const fn new(ty: Type<'a>) -> Self {
        Self { ty, sizes: [1; LEVELS] }
    }

    fn compose(ty: Type<'a>, parts: &[Self]) -> Self {
        let sizes = std::array::from_fn(|level| match level {
            0 => 1 + parts.iter().map(Self::get_size).sum::<u64>(),
            _ => parts.iter().map(|part| part.sizes[level - 1]).fold(1, u64::max),
        });
        Self { ty, sizes }
    }

    fn get_size(&self) -> u64 {
        self.ty.get_numeric_size().unwrap_or(self.sizes[0])
    }

    fn get_part(self, ty: Type<'a>) -> Self {
        Self { ty, sizes: std::array::from_fn(|level| self.sizes[(level + 1).min(LEVELS - 1)]) }
    }
}

impl<'a> Symbol<'a> {
    fn get_type(self) -> Type<'a> {
        match self {
            Self::Value(Value { ty, .. }) | Self::Type(ty) => ty,
            _ => Type::numeric(1),
        }
    }

    fn to_value(self) -> Value<'a> {
        if let Self::Value(value) = self { value } else { Value::new(Type::numeric(1)) }
    }
}

#[derive(Default)]
struct Estimator<'a> {
    /// The remaining tokens of the current declaration.
    tokens: &'a [Token<'a>],
    /// Each name's meanings, the innermost last.
    symbols: FxHashMap<&'a str, Vec<Symbol<'a>>>,
    scopes: Vec<Scope<'a>>,
    /// Keyed by struct name and member name.
    member_types: FxHashMap<(&'a str, &'a str), Type<'a>>,
    /// For each struct, its member count, including nested structs.
    member_counts: FxHashMap<&'a str, u64>,
    component_count: u64,
}

#[derive(Default)]
struct Scope<'a> {
    names: Vec<&'a str>,
    /// Whether this is the scope of a `for` header, which ends with the following block.
    is_header: bool,
}

type Result<T = ()> = std::result::Result<T, Diagnostic>;

/// Checks the statements of a function body, whose nesting is within the limit.
pub(super) fn check_statements(tokens: &[Token<'_>]) -> Result {
    Estimator { tokens, ..Estimator::default() }.read_statements()
}

/// Checks a module, whose nesting is within the limit.
pub(super) fn check_module(tokens: &[Token<'_>]) -> Result {
    let mut depth = 0;
    let declarations = tokens.split_inclusive(|&(_, token)| {
        depth += i32::from(token == "{") - i32::from(token == "}");
        depth == 0 && matches!(token, ";" | "}")
    });
    let declarations: Vec<_> = declarations.filter(|declaration| declaration.len() > 1).collect();
    if let Some([(range, _), ..]) = declarations.get(MAX_DECLARATIONS) {
        let message =
            format!("the shader has {} declarations, and the limit is {MAX_DECLARATIONS}", declarations.len());
        return Err(Diagnostic::new(ErrorKind::Limit, message).at(range.clone().into(), ""));
    }

    let mut estimator = Estimator::default();
    // Constants and types may be used before they are declared, so each is read after its dependencies.
    let mut definitions = FxHashMap::default();
    for (index, declaration) in declarations.iter().enumerate() {
        match find_declared_name(declaration) {
            Some(("const" | "alias" | "struct", name)) => _ = definitions.insert(name, index),
            Some(("fn", name)) => estimator.declare(name, Symbol::UserFunction),
            Some((_, name)) => estimator.declare(name, SCALAR),
            None => {}
        }
    }
    let mut started = FxHashSet::default();
    let mut pending: Vec<_> = (0..declarations.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, is_ready)) = pending.pop() {
        if is_ready {
            estimator.tokens = declarations[index];
            estimator.read_statements()?;
        } else if started.insert(index) {
            pending.push((index, true));
            // A member name is not a use of a definition, and would look like a cycle.
            let windows = declarations[index].array_windows();
            let is_struct = declarations[index][0].1 == "struct";
            let uses =
                windows.filter(|[before, _, after]| !matches!(before.1, "." | "@") && !(is_struct && after.1 == ":"));
            pending.extend(uses.filter_map(|[_, (_, name), _]| Some((*definitions.get(name)?, false))));
        }
    }
    Ok(())
}

/// The first declaring keyword in `tokens`, and the name that it declares.
fn find_declared_name<'a>(tokens: &[Token<'a>]) -> Option<(&'a str, &'a str)> {
    let mut words = tokens.iter().map(|&(_, token)| token);
    let keyword = words.find(|word| matches!(*word, "const" | "alias" | "struct" | "fn" | "var" | "override"))?;
    match words.next()? {
        TEMPLATE_START => Some((keyword, words.skip_while(|word| *word != TEMPLATE_END).nth(1)?)),
        name => Some((keyword, name)),
    }
}

impl<'a> Estimator<'a> {
    fn peek_token(&self) -> &'a str {
        self.tokens.first().map_or("", |&(_, token)| token)
    }

    fn peek_range(&self) -> Range<usize> {
        self.tokens.first().map_or(0..0, |(range, _)| range.clone())
    }

    fn take_token(&mut self) -> &'a str {
        self.tokens.split_off_first().map_or("", |&(_, token)| token)
    }

    fn skip_token(&mut self, expected: &str) -> bool {
        self.peek_token() == expected && self.tokens.split_off_first().is_some()
    }

    fn declare(&mut self, name: &'a str, symbol: Symbol<'a>) {
        self.symbols.entry(name).or_default().push(symbol);
        if let Some(scope) = self.scopes.last_mut() {
            scope.names.push(name);
        }
    }

    fn close_scope(&mut self) {
        for name in self.scopes.pop().unwrap_or_default().names {
            self.symbols.entry(name).or_default().pop();
        }
    }

    fn read_statements(&mut self) -> Result {
        let mut parameters = Vec::new();
        while !self.tokens.is_empty() {
            let statement = self.tokens;
            match self.take_token() {
                "fn" => {
                    let header = statement.array_windows().take_while(|[_, next]| next.1 != "{");
                    parameters.extend(header.filter(|[_, next]| next.1 == ":").map(|[name, _]| name.1));
                }
                "for" => {
                    self.scopes.push(Scope { is_header: true, ..Scope::default() });
                    self.skip_token("(");
                }
                "{" => {
                    self.scopes.push(Scope::default());
                    parameters.drain(..).for_each(|name| self.declare(name, SCALAR));
                }
                "}" => {
                    self.close_scope();
                    if self.scopes.last().is_some_and(|scope| scope.is_header) {
                        self.close_scope();
                    }
                }
                "struct" => self.read_struct()?,
                keyword @ ("const" | "alias" | "let" | "var") => self.read_declaration(keyword)?,
                "return" | "if" | "else" | "while" | "switch" | "case" | "const_assert" => {}
                // An attribute, whose arguments are read as an expression in parentheses.
                "@" => _ = self.take_token(),
                _ => {
                    self.tokens = statement;
                    self.read_expression()?;
                    if self.tokens.len() == statement.len() {
                        self.take_token();
                    }
                }
            }
        }
        Ok(())
    }

    fn read_declaration(&mut self, keyword: &str) -> Result {
        if self.skip_token(TEMPLATE_START) {
            self.read_list()?;
        }
        let name = self.take_token();
        if self.skip_token(":") {
            self.read_expression()?;
        }
        let initializer = if self.skip_token("=") { self.read_expression()? } else { SCALAR };
        self.declare(name, if matches!(keyword, "const" | "alias") { initializer } else { SCALAR });
        Ok(())
    }

    fn read_struct(&mut self) -> Result {
        let (range, name, mut member_count) = (self.peek_range(), self.take_token(), 0);
        while !matches!(self.peek_token(), "}" | "") {
            match self.take_token() {
                "(" => drop(self.read_list()?),
                member if self.skip_token(":") => {
                    let ty = self.read_expression()?.get_type();
                    self.member_types.insert((name, member), ty);
                    member_count += 1 + if let Base::Struct(inner) = ty.base { self.member_counts[inner] } else { 0 };
                }
                _ => {}
            }
        }
        if member_count > MAX_STRUCT_MEMBERS {
            let message = format!(
                "`{name}` has {member_count} members, with those of nested structs, and the limit is {MAX_STRUCT_MEMBERS}"
            );
            return Err(Diagnostic::new(ErrorKind::Limit, message).at(range.into(), "use arrays"));
        }
        self.take_token();
        self.member_counts.insert(name, member_count);
        self.declare(name, Symbol::Type(Type { rank: 0, base: Base::Struct(name) }));
        Ok(())
    }

    /// Reads expressions up to and including the bracket that ends them, each with the range of its first token.
    fn read_list(&mut self) -> Result<Vec<(Symbol<'a>, Range<usize>)>> {
        let mut items = Vec::new();
        loop {
            match self.peek_token() {
                ")" | "]" | TEMPLATE_END => {
                    self.take_token();
                    return Ok(items);
                }
                "" | ";" | "{" | "}" => return Ok(items),
                _ => {}
            }
            let (range, remaining) = (self.peek_range(), self.tokens.len());
            let item = self.read_expression()?;
            if self.tokens.len() == remaining { _ = self.take_token() } else { items.push((item, range)) }
        }
    }

    /// Reads an expression or a type, if one comes next. Operator precedence does not affect the size.
    fn read_expression(&mut self) -> Result<Symbol<'a>> {
        let (mut operands, mut has_operator) = (Vec::new(), false);
        loop {
            while is_operator(self.peek_token()) {
                self.take_token();
                has_operator = true;
            }
            let range = self.peek_range();
            let operand = self.read_operand()?;
            if !has_operator && !is_operator(self.peek_token()) {
                return Ok(operand);
            }
            operands.push((operand, range));
            if !is_operator(self.peek_token()) {
                return combine_numbers(1, &operands);
            }
        }
    }

    fn read_operand(&mut self) -> Result<Symbol<'a>> {
        let mut symbol = match self.peek_token() {
            "(" => {
                self.take_token();
                self.read_list()?.first().map_or(SCALAR, |&(symbol, _)| symbol)
            }
            word if is_word(word) => self.read_name_or_call()?,
            number if number.starts_with(|first: char| first.is_ascii_digit() || first == '.') => {
                self.take_token();
                SCALAR
            }
            _ => return Ok(SCALAR),
        };
        loop {
            let whole = symbol.to_value();
            let ty = if self.skip_token("[") {
                self.read_list()?;
                Type { rank: whole.ty.rank.saturating_sub(1), ..whole.ty }
            } else if self.skip_token(".") && is_word(self.peek_token()) {
                match (whole.ty.base, self.take_token()) {
                    (Base::Struct(name), member) => {
                        *self.member_types.get(&(name, member)).unwrap_or(&Type::numeric(1))
                    }
                    _ => whole.ty,
                }
            } else {
                return Ok(symbol);
            };
            symbol = Symbol::Value(whole.get_part(ty));
        }
    }

    fn read_name_or_call(&mut self) -> Result<Symbol<'a>> {
        let (range, name) = (self.peek_range(), self.take_token());
        let mut symbol = match self.symbols.get(name).and_then(|meanings| meanings.last()) {
            Some(&symbol) => symbol,
            None if name == "array" => Symbol::InferredArray,
            // A constant or a function of the prelude, whose tables have at most 32 components.
            None if name.starts_with("triga_") => Symbol::Value(Value::new(Type::numeric(32))),
            None if name.starts_with("vec") => Symbol::Type(Type::numeric(5)),
            None if name.starts_with("mat") => Symbol::Type(Type::numeric(21)),
            None => Symbol::Type(Type::numeric(1)),
        };
        if let Symbol::Value(value) = symbol {
            self.component_count += value.get_size();
            if self.component_count > MAX_CONSTANT_COMPONENTS {
                let message = format!("its constants have more than {MAX_CONSTANT_COMPONENTS} components, in all uses");
                let label = format!("this use adds {}; put large tables in buffers", value.get_size());
                return Err(Diagnostic::new(ErrorKind::Limit, message).at(range.into(), label));
            }
        }
        let wrap_in_array = |element: Option<&(Symbol<'a>, _)>| {
            let element = element.map_or(SCALAR, |&(symbol, _)| symbol).get_type();
            Type { rank: element.rank + 1, ..element }
        };
        if self.skip_token(TEMPLATE_START) {
            let arguments = self.read_list()?;
            if let Symbol::InferredArray = symbol {
                symbol = Symbol::Type(wrap_in_array(arguments.first()));
            }
        }
        if !self.skip_token("(") {
            return Ok(symbol);
        }
        let arguments = self.read_list()?;
        let ty = match symbol {
            Symbol::UserFunction | Symbol::Value(_) => return Ok(SCALAR),
            Symbol::InferredArray => wrap_in_array(arguments.first()),
            Symbol::Type(ty) => ty,
        };
        if let Some(size) = ty.get_numeric_size() {
            return combine_numbers(size, &arguments);
        }
        let parts: Vec<_> = arguments.iter().map(|(symbol, _)| symbol.to_value()).collect();
        Ok(Symbol::Value(Value::compose(ty, &parts)))
    }
}

/// The result of an operator or a built-in function, which has at least `minimum_size` components.
fn combine_numbers<'a>(minimum_size: u64, operands: &[(Symbol<'a>, Range<usize>)]) -> Result<Symbol<'a>> {
    let size = operands.iter().try_fold(minimum_size, |size, (operand, range)| {
        let message = "operators and built-in functions do not take an array or a struct";
        let make_error = || Diagnostic::new(ErrorKind::Compile, message).at(range.clone().into(), "");
        operand.to_value().ty.get_numeric_size().map(|operand_size| operand_size.max(size)).ok_or_else(make_error)
    })?;
    Ok(Symbol::Value(Value::new(Type::numeric(size))))
}
