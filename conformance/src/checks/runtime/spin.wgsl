// Steps a linear congruential generator. Each step needs the one before, so the time grows with `rounds`.

var<immediate> rounds: u32;
@group(0) @binding(0) var<storage, read> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var state = input[id.x];
    for (var round = 0u; round < rounds; round++) {
        state = state * 1664525u + 1013904223u;
    }
    output[id.x] = state;
}
