// The common part of the random programs of barriers.rs. Each defines `run`, whose argument is workgroup-uniform.

@group(0) @binding(0) var<storage, read_write> traces: array<u32>;

var<workgroup> cells: array<u32, 8>;
var<private> lane: u32;
var<private> invocation: u32;

fn reduce(x: u32) -> u32 {
    return ((x * 0x9e3779b9u) >> 16u) % 3u;
}

fn record(x: u32) {
    traces[invocation] = traces[invocation] * 31u + x + lane + 1u;
}

fn exchange() -> u32 {
    cells[lane] = traces[invocation];
    workgroupBarrier();
    let neighbour = cells[(lane + 1u) % 8u];
    workgroupBarrier();
    return neighbour;
}

@compute @workgroup_size(8)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    lane = index;
    invocation = group.x * 8u + index;
    run(group.x);
}

