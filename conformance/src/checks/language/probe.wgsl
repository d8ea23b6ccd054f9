// Runs one of a shader's `probe_` functions in every invocation, each on its own row of inputs.

struct Selection { probe: u32, width: u32 }

var<immediate> selection: Selection;
@group(0) @binding(0) var<storage> inputs: array<array<u32, 8>>;
@group(0) @binding(1) var<storage, read_write> outputs: array<u32>;

var<private> row: array<u32, 8>;
var<private> invocation: u32;
var<private> cursor: u32;

fn put(x: u32) {
    outputs[cursor] = x;
    cursor++;
}

fn put_signed(x: i32) { put(bitcast<u32>(x)); }

fn put_float(x: f32) { put(bitcast<u32>(x)); }

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    row = inputs[id.x];
    invocation = id.x;
    cursor = id.x * selection.width;
    run_selected_probe();
}
