@group(0) @binding(0) var<storage, read_write> cells: array<atomic<f32>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    atomicAdd(&cells[0], f32(id.x));
    atomicSub(&cells[1], 0.25);
    atomicStore(&cells[2u + id.x], atomicExchange(&cells[2u + id.x], 0.0) + 0.5);
}
