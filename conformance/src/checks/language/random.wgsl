struct Aggregate { lanes: vec3<u32>, cells: array<i32, 5> }
struct Outcome { x0: i32, x1: i32, x2: u32, x3: u32, aggregate: Aggregate }

// A digest of the calls of `exchange`, in their order.
var<private> trace: u32;

fn exchange(lvalue: ptr<function, u32>, x: u32) -> u32 {
    let old = *lvalue;
    *lvalue = x;
    trace = trace * 31u + x;
    return old;
}

fn put_outcome(outcome: Outcome) {
    put_signed(outcome.x0);
    put_signed(outcome.x1);
    put(outcome.x2);
    put(outcome.x3);
    for (var i = 0; i < 5; i++) { put_signed(outcome.aggregate.cells[i]); }
    for (var i = 0; i < 3; i++) { put(outcome.aggregate.lanes[i]); }
    put(trace);
}

// Each program
fn probe_NAME() { put_outcome(program_NAME()); }

fn program_NAME() -> Outcome {
    var x0 = i32(row[0]);
    var x1 = i32(row[1]);
    var x2 = row[2];
    var x3 = row[3];
    var aggregate = Aggregate(vec3(row[6], row[7], 1u), array(i32(row[4]), 0, i32(row[5]), 0, 0));
    BODY
    return Outcome(x0, x1, x2, x3, aggregate);
}
