struct Parameters { a: f32 }

var<immediate> parameters: Parameters;
@group(0) @binding(0) var<storage> x: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4<f32>>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    y[id.x] = parameters.a * x[id.x] + y[id.x];
}
