enable wgpu_f64;

@group(0) @binding(0) var<storage, read_write> pairs: array<vec2<f64>>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) {
    pairs[id.x] = vec2(round(pairs[id.x]).x, trunc(pairs[id.x].y));
}
