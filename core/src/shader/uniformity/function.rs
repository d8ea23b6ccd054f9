//! Builds the dependency graph of one function.

use naga::{
    AddressSpace, Binding, Block, BuiltIn, Expression, Function, Handle, Module, Span, Statement, StorageAccess,
    SwitchCase, TypeInner,
};

use super::graph::{Graph, Input, Node, NodeKind, UNIFORM};
use super::{Summary, UniformityRequirement, make_uniformity_error, synchronizes_workgroup};
use crate::ErrorKind;
use crate::shader::diagnostic::Diagnostic;
use crate::shader::walk;

/// Each jump may add a node for each variable, so a function's graph can grow with the square of its length.
const MAX_NODES: usize = 1 << 22;

const PER_INVOCATION: &str = "this differs between invocations";

/// The node of each variable: the locals, then the arguments' pointees. `None` in unreachable code.
type Variables = Option<Vec<Node>>;

/// How control leaves a statement other than at its end.
#[derive(Default)]
struct Exits {
    by_break: Variables,
    by_continue: Variables,
    by_return: Variables,
}

/// The memory that a pointer refers to.
enum Target {
    Variable { index: usize, is_whole: bool },
    ReadOnly,
    Shared,
}

struct Analysis<'a> {
    module: &'a Module,
    function: &'a Function,
    callees: &'a [Summary],
    graph: Graph,
    /// The node of each expression. A pointer's node represents its address, not its pointee.
    values: Vec<Node>,
    variables: Variables,
    /// The control flow node: which invocations reach the current statement.
    control: Node,
    result: Node,
    requirements: Vec<(Node, UniformityRequirement)>,
}

pub(super) fn summarize(module: &Module, function: &Function, callees: &[Summary]) -> Result<Summary, Diagnostic> {
    let mut graph = Graph::new();
    let control = graph.add(NodeKind::Input(Input::Control), &[]);
    let (locals, arguments) = (function.local_variables.len(), 0..function.arguments.len());
    let pointees = arguments.clone().map(|index| graph.add(NodeKind::Input(Input::Pointee(index)), &[]));
    let variables = Some(std::iter::repeat_n(UNIFORM, locals).chain(pointees).collect());
    let (values, requirements) = (vec![UNIFORM; function.expressions.len()], Vec::new());
    let mut analysis =
        Analysis { module, function, callees, graph, values, variables, control, result: UNIFORM, requirements };
    for (handle, expression) in function.expressions.iter() {
        if let Expression::FunctionArgument(index) = *expression {
            analysis.values[handle.index()] =
                analysis.visit_argument(index as usize, function.expressions.get_span(handle));
        }
    }
    let mut exits = Exits::default();
    analysis.visit_block(&function.body, &mut exits);
    analysis.merge_variables(exits.by_return);
    if analysis.graph.count_nodes() > MAX_NODES {
        let name = function.name.as_deref().unwrap_or_default();
        let message =
            format!("checking the barriers takes more than {MAX_NODES} steps in `{name}`; split that function");
        return Err(Diagnostic::new(ErrorKind::Limit, message));
    }

    let graph = &analysis.graph;
    let (mut search, mut requirements) = (graph.search(), Vec::new());
    for &(node, requirement) in &analysis.requirements {
        for (root, branch) in search.find_roots(node) {
            let requirement = if requirement.branch.is_defined() {
                requirement
            } else {
                UniformityRequirement { branch, ..requirement }
            };
            match root {
                NodeKind::NonUniform(source, reason) => return Err(make_uniformity_error(requirement, source, reason)),
                NodeKind::Input(input) => requirements.push((input, requirement)),
                _ => {}
            }
        }
    }
    // One non-uniform cause is enough.
    let causes = |node| {
        let roots = graph.search().find_roots(node).into_iter().map(|(root, _)| root);
        roots
            .clone()
            .find(|root| matches!(root, NodeKind::NonUniform(..)))
            .map_or_else(|| roots.collect(), |non_uniform| vec![non_uniform])
    };
    let pointers = arguments.filter(|&index| analysis.points_to_variable(index));
    let pointees = pointers.filter_map(|index| Some((index, causes(analysis.variables.as_ref()?[locals + index]))));
    Ok(Summary { requirements, result: causes(analysis.result), pointees: pointees.collect() })
}

fn is_uniform(binding: &Option<Binding>) -> bool {
    use BuiltIn::{NumSubgroups, NumWorkGroups, SubgroupSize, WorkGroupId, WorkGroupSize};
    matches!(
        binding,
        None | Some(Binding::BuiltIn(WorkGroupId | NumWorkGroups | WorkGroupSize | SubgroupSize | NumSubgroups))
    )
}

impl Analysis<'_> {
    fn visit_argument(&mut self, index: usize, span: Span) -> Node {
        let argument = &self.function.arguments[index];
        let is_entry_point = self.callees.len() == self.module.functions.len();
        let is_uniform = match &self.module.types[argument.ty].inner {
            _ if !is_entry_point => return self.graph.add(NodeKind::Input(Input::Argument(index)), &[]),
            TypeInner::Struct { members, .. } => members.iter().all(|member| is_uniform(&member.binding)),
            _ => is_uniform(&argument.binding),
        };
        if is_uniform { UNIFORM } else { self.graph.add(NodeKind::NonUniform(span, PER_INVOCATION), &[]) }
    }

    /// Whether `member` of `base` is a uniform built-in in an entry point's input struct.
    fn is_uniform_member(&self, base: Handle<Expression>, member: u32) -> bool {
        let Expression::FunctionArgument(index) = self.function.expressions[base] else { return false };
        let ty = &self.module.types[self.function.arguments[index as usize].ty].inner;
        self.callees.len() == self.module.functions.len()
            && matches!(ty, TypeInner::Struct { members, .. } if is_uniform(&members[member as usize].binding))
    }

    fn points_to_variable(&self, argument: usize) -> bool {
        self.module.types[self.function.arguments[argument].ty].inner.pointer_space() == Some(AddressSpace::Function)
    }

    fn find_target(&self, mut pointer: Handle<Expression>) -> Target {
        let mut is_whole = true;
        let space = loop {
            match self.function.expressions[pointer] {
                Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                    (pointer, is_whole) = (base, false)
                }
                Expression::LocalVariable(local) => return Target::Variable { index: local.index(), is_whole },
                Expression::FunctionArgument(index) if self.points_to_variable(index as usize) => {
                    return Target::Variable { index: self.function.local_variables.len() + index as usize, is_whole };
                }
                Expression::GlobalVariable(global) => break self.module.global_variables[global].space,
                _ => return Target::Shared,
            }
        };
        match space {
            AddressSpace::Uniform | AddressSpace::Immediate => Target::ReadOnly,
            AddressSpace::Storage { access } if !access.contains(StorageAccess::STORE) => Target::ReadOnly,
            _ => Target::Shared,
        }
    }

    fn get_node(&self, expression: Handle<Expression>) -> Node {
        self.values[expression.index()]
    }

    fn load(&mut self, pointer: Handle<Expression>, span: Span) -> Node {
        let contents = match self.find_target(pointer) {
            Target::Variable { index, .. } => self.variables.as_ref().map_or(UNIFORM, |variables| variables[index]),
            Target::ReadOnly => UNIFORM,
            Target::Shared => {
                self.graph.add(NodeKind::NonUniform(span, "this reads memory that invocations can write"), &[])
            }
        };
        self.graph.join(&[contents, self.get_node(pointer)])
    }

    fn store(&mut self, pointer: Handle<Expression>, value: Node) {
        let (target, address) = (self.find_target(pointer), self.get_node(pointer));
        if let (Target::Variable { index, is_whole }, Some(variables)) = (target, &mut self.variables) {
            let previous = if is_whole { UNIFORM } else { variables[index] };
            variables[index] = self.graph.join(&[value, address, previous, self.control]);
        }
    }

    fn evaluate(&mut self, handle: Handle<Expression>) -> Node {
        let span = self.function.expressions.get_span(handle);
        let operands = match self.function.expressions[handle] {
            Expression::Load { pointer } => return self.load(pointer, span),
            Expression::AccessIndex { base, index } if self.is_uniform_member(base, index) => return UNIFORM,
            Expression::ArrayLength(_) => return UNIFORM,
            Expression::Compose { ref components, .. } => components.clone(),
            Expression::AccessIndex { base: operand, .. }
            | Expression::Splat { value: operand, .. }
            | Expression::Swizzle { vector: operand, .. }
            | Expression::Unary { expr: operand, .. }
            | Expression::Relational { argument: operand, .. }
            | Expression::As { expr: operand, .. }
            | Expression::Bitcast { expr: operand, .. } => vec![operand],
            Expression::Access { base: left, index: right } | Expression::Binary { left, right, .. } => {
                vec![left, right]
            }
            Expression::Select { condition, accept, reject } => vec![condition, accept, reject],
            Expression::Math { arg, arg1, arg2, arg3, .. } => {
                [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect()
            }
            _ => return self.graph.add(NodeKind::NonUniform(span, PER_INVOCATION), &[]),
        };
        let operands: Vec<_> = operands.into_iter().map(|operand| self.get_node(operand)).collect();
        self.graph.join(&operands)
    }

    /// Merges the variables of another control flow path into `into`.
    fn merge(graph: &mut Graph, into: &mut Variables, other: Variables) {
        match (into.as_mut(), other) {
            (Some(into), Some(other)) => {
                for (node, other) in into.iter_mut().zip(other).filter(|(node, other)| **node != *other) {
                    *node = graph.join(&[*node, other]);
                }
            }
            (None, other) => *into = other,
            (Some(_), None) => {}
        }
    }

    fn merge_variables(&mut self, other: Variables) {
        Self::merge(&mut self.graph, &mut self.variables, other);
    }

    fn record_exit(&mut self, exit: &mut Variables) {
        Self::merge(&mut self.graph, exit, self.variables.take());
    }

    /// Propagates the exits in `inner` to `outer`. Without any, all invocations reconverge at the end of the statement.
    fn propagate_exits(&mut self, inner: Exits, outer: &mut Exits, before: Node, ends: &[Node]) {
        let has_exits = inner.by_break.is_some() || inner.by_continue.is_some() || inner.by_return.is_some();
        self.control = if has_exits { self.graph.join(ends) } else { before };
        Self::merge(&mut self.graph, &mut outer.by_break, inner.by_break);
        Self::merge(&mut self.graph, &mut outer.by_continue, inner.by_continue);
        Self::merge(&mut self.graph, &mut outer.by_return, inner.by_return);
    }

    fn add_branch_node(&mut self, condition: Handle<Expression>) -> Node {
        let kind = NodeKind::Branch(self.function.expressions.get_span(condition));
        let decision = self.graph.add(kind, &[self.get_node(condition)]);
        self.graph.join(&[decision, self.control])
    }

    fn visit_block(&mut self, block: &Block, exits: &mut Exits) {
        for (statement, span) in block.span_iter() {
            if self.variables.is_some() && self.graph.count_nodes() <= MAX_NODES {
                self.visit_statement(statement, *span, exits);
            }
        }
    }

    fn visit_statement(&mut self, statement: &Statement, span: Span, exits: &mut Exits) {
        let requirement = UniformityRequirement { barrier: span, branch: Span::UNDEFINED };
        if synchronizes_workgroup(statement) {
            self.requirements.push((self.control, requirement));
        }
        match *statement {
            Statement::Emit(ref range) => {
                range.clone().for_each(|handle| self.values[handle.index()] = self.evaluate(handle));
            }
            Statement::Block(ref block) => self.visit_block(block, exits),
            Statement::If { condition, ref accept, ref reject } => {
                let (before, inside, mut inner) = (self.control, self.add_branch_node(condition), Exits::default());
                let (start, mut end) = (self.variables.take(), None);
                let ends = [accept, reject].map(|block| {
                    (self.control, self.variables) = (inside, start.clone());
                    self.visit_block(block, &mut inner);
                    self.record_exit(&mut end);
                    self.control
                });
                self.variables = end;
                self.propagate_exits(inner, exits, before, &ends);
            }
            Statement::Switch { selector, ref cases } => self.visit_switch(selector, cases, exits),
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.visit_loop(body, continuing, break_if, exits)
            }
            Statement::Break => self.record_exit(&mut exits.by_break),
            Statement::Continue => self.record_exit(&mut exits.by_continue),
            Statement::Return { value } => {
                let value = value.map_or(UNIFORM, |value| self.get_node(value));
                self.result = self.graph.join(&[self.result, value, self.control]);
                self.record_exit(&mut exits.by_return);
            }
            Statement::Store { pointer, value } => self.store(pointer, self.get_node(value)),
            Statement::Call { function, ref arguments, result } => self.visit_call(function, arguments, result, span),
            Statement::WorkGroupUniformLoad { pointer, .. } => {
                self.requirements.push((self.get_node(pointer), requirement))
            }
            Statement::Atomic { result: Some(result), .. }
            | Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupBallotFindBit { result, .. }
            | Statement::SubgroupCollectiveOperation { result, .. }
            | Statement::SubgroupGather { result, .. } => {
                self.values[result.index()] = self.graph.add(NodeKind::NonUniform(span, PER_INVOCATION), &[]);
            }
            _ => {}
        }
    }

    fn visit_switch(&mut self, selector: Handle<Expression>, cases: &[SwitchCase], exits: &mut Exits) {
        let (before, inside, mut inner) = (self.control, self.add_branch_node(selector), Exits::default());
        let (start, mut ends) = (self.variables.take(), Vec::new());
        // In WGSL only empty cases fall through, to share the next one's body.
        for case in cases.iter().filter(|case| !case.fall_through) {
            (self.control, self.variables) = (inside, start.clone());
            self.visit_block(&case.body, &mut inner);
            self.record_exit(&mut inner.by_break);
            ends.push(self.control);
        }
        self.variables = inner.by_break.take();
        self.propagate_exits(inner, exits, before, &ends);
    }

    fn visit_loop(
        &mut self,
        body: &Block,
        continuing: &Block,
        break_if: Option<Handle<Expression>>,
        exits: &mut Exits,
    ) {
        let (before, mut inner) = (self.control, Exits::default());
        let loop_header = self.graph.add(NodeKind::Plain, &[before]);
        let mut carried = Vec::new();
        for index in self.find_assigned_variables([body, continuing]) {
            if let Some(variables) = &mut self.variables {
                variables[index] = self.graph.add(NodeKind::Plain, &[variables[index]]);
                carried.push((index, variables[index]));
            }
        }
        self.control = loop_header;
        self.visit_block(body, &mut inner);
        self.merge_variables(inner.by_continue.take());
        self.visit_block(continuing, &mut inner);
        if let Some(variables) = self.variables.take() {
            carried.into_iter().for_each(|(index, node)| self.graph.link(node, variables[index]));
            if let Some(condition) = break_if {
                self.control = self.add_branch_node(condition);
                Self::merge(&mut self.graph, &mut inner.by_break, Some(variables));
            }
            self.graph.link(loop_header, self.control);
        }
        self.variables = inner.by_break.take();
        self.propagate_exits(inner, exits, before, &[self.control]);
    }

    /// The indices of the variables that `blocks` may write.
    fn find_assigned_variables(&self, blocks: [&Block; 2]) -> Vec<usize> {
        let mut pointers = Vec::new();
        for block in blocks {
            walk::visit_statements(block, &mut |statement, _| match statement {
                Statement::Store { pointer, .. } => pointers.push(*pointer),
                Statement::Call { function, arguments, .. } => {
                    pointers.extend(self.callees[function.index()].pointees.iter().map(|(index, _)| arguments[*index]));
                }
                _ => {}
            });
        }
        let index_of =
            |pointer| if let Target::Variable { index, .. } = self.find_target(pointer) { Some(index) } else { None };
        let mut indices: Vec<_> = pointers.into_iter().filter_map(index_of).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    fn visit_call(
        &mut self,
        callee: Handle<Function>,
        arguments: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
        span: Span,
    ) {
        let summary = &self.callees[callee.index()];
        let get_input_node = |this: &mut Self, input| match input {
            Input::Control => this.control,
            Input::Argument(index) => this.get_node(arguments[index]),
            Input::Pointee(index) => this.load(arguments[index], span),
        };
        let get_output_node = |this: &mut Self, causes: &[NodeKind]| {
            let node = |&cause: &NodeKind| {
                if let NodeKind::Input(input) = cause {
                    get_input_node(this, input)
                } else {
                    this.graph.add(cause, &[])
                }
            };
            let nodes: Vec<_> = causes.iter().map(node).collect();
            this.graph.join(&nodes)
        };
        for &(input, requirement) in &summary.requirements {
            let node = get_input_node(self, input);
            self.requirements.push((node, requirement));
        }
        if let Some(result) = result {
            self.values[result.index()] = get_output_node(self, &summary.result);
        }
        let written: Vec<_> =
            summary.pointees.iter().map(|(index, causes)| (*index, get_output_node(self, causes))).collect();
        written.into_iter().for_each(|(index, value)| self.store(arguments[index], value));
    }
}
