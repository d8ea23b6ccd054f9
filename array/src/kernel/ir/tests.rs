//! The verifier's rules, each with a module that breaks it, and the writer's parentheses.

use super::*;

/// Verifies a module whose workgroup function has `body`.
fn verify_body(body: impl Into<Block>) -> Result<(), String> {
    let declarations = vec![
        Declaration::Binding { name: "input".into(), element: Type::U32, is_writable: false },
        Declaration::Binding { name: "output".into(), element: Type::U32, is_writable: true },
        Declaration::Template("fn combine(a: u32, b: u32) -> u32 { return a + b; }".into()),
        Declaration::Template("fn synchronize() { workgroupBarrier(); }".into()),
        Declaration::Function(FunctionDefinition::for_workgroup(body.into())),
    ];
    Module { is_index64: false, workgroup_size: 64, parameters: vec![("len".into(), Type::Index)], declarations }
        .verify()
}

#[track_caller]
fn assert_rejected(body: impl Into<Block>, expected_message: &str) {
    let error = verify_body(body).unwrap_err();
    assert!(error.contains(expected_message), "{error}");
}

fn create_let(name: &str, value: impl Into<Expression>) -> Statement {
    Statement::Let { name: name.into(), value: value.into() }
}

/// `if name < params.len { statement }`.
fn create_if(name: &str, statement: Statement) -> Statement {
    let condition = Expression::from_name(name).less_than(Expression::Parameter("len".into()));
    Statement::If { condition, body: vec![statement] }
}

fn create_store(binding: &str) -> Statement {
    Statement::Store { element: BufferElement::new(binding, "thread_index".into()), value: 1u32.into() }
}

fn create_accumulator(combine: &str) -> Statement {
    Statement::Accumulators(vec![Accumulator { name: "total".into(), combine: combine.into(), initial: 0u32.into() }])
}

fn create_accumulate(term: &str) -> Statement {
    Statement::Accumulate { accumulator: "total".into(), term: term.into() }
}

#[test]
fn names_must_be_declared_and_in_scope() {
    assert_eq!(verify_body([create_let("a", 1), Statement::Scope(vec![create_let("b", "a")])]), Ok(()));
    assert_rejected([create_let("b", "a"), create_let("a", 1)], "`a` is not in scope");
    assert_rejected([Statement::Scope(vec![create_let("a", 1)]), create_let("b", "a")], "`a` is not in scope");
    assert_rejected([create_let("a", 1), create_let("a", 2)], "`a` is declared twice");
    assert_rejected([create_let("a", Expression::Parameter("size".into()))], "parameter `size` is not declared");
    assert_rejected([create_let("a", Expression::call("missing", []))], "function `missing` is not declared");
    assert_rejected([create_let("a", Intrinsic::Min.call([1.into()]))], "1 arguments, expected 2");
}

#[test]
fn writes_need_a_writable_target() {
    assert_eq!(verify_body([create_store("output")]), Ok(()));
    assert_rejected([create_store("input")], "`input` is read-only");
    let (element, value) = (BufferElement::new("output", 0.into()), 1u32.into());
    assert_rejected([Statement::Atomic { operator: AtomicOperator::Add, element, value }], "atomicity");
    assert_rejected(
        [create_let("a", 1), Statement::Assign { variable: "a".into(), value: 2.into() }],
        "not a variable",
    );
}

#[test]
fn barriers_need_uniform_control_flow() {
    assert_eq!(verify_body([create_if("workgroup_index", Statement::Barrier)]), Ok(()));
    assert_eq!(verify_body([create_if("workgroup_index", Statement::Return(None)), Statement::Barrier]), Ok(()));
    assert_eq!(verify_body([create_if("thread_index", create_store("output")), Statement::Barrier]), Ok(()));

    let expected = "thread-dependent control flow";
    assert_rejected([create_let("rank", "thread_index"), create_if("rank", Statement::Barrier)], expected);
    let early_return = create_if("workgroup_index", create_if("thread_index", Statement::Return(None)));
    assert_rejected([early_return, Statement::Barrier], expected);
    let call = Statement::Call { callee: Callee::Function("synchronize".into()), arguments: Vec::new() };
    assert_rejected([create_if("thread_index", call)], expected);
}

#[test]
fn accumulators_must_be_well_formed() {
    assert_eq!(verify_body([create_accumulator("combine"), create_accumulate("thread_index")]), Ok(()));
    assert_rejected([create_accumulator("combine")], "never updated");
    assert_rejected([create_accumulator("missing")], "function `missing` is not declared");
    assert_rejected([create_accumulator("combine"), create_accumulate("total")], "occurs in its own term");
    assert_rejected([create_let("total", 0), create_accumulate("thread_index")], "not an accumulator");
    let assign = Statement::Assign { variable: "total".into(), value: 2.into() };
    assert_rejected([create_accumulator("combine"), assign], "not a variable");
}

#[test]
fn parentheses_preserve_the_tree() {
    let a = || Expression::from_name("a");
    for (expression, expected) in [
        (a() * "b" + "c" - "d", "a * b + c - d"),
        (a() - (a() - "b"), "a - (a - b)"),
        ((a() + "b") * "c", "(a + b) * c"),
        ((a() + "b").less_than("c") & "d" & "e", "(a + b < c) & d & e"),
        (a() & "b" | "c", "(a & b) | c"),
        (a() << 1u32 >> 2u32, "(a << 1u) >> 2u"),
        (Expression::BitwiseNot(Box::new(a() * "b")), "~(a * b)"),
    ] {
        assert_eq!(expression.to_string(), expected);
    }
}
