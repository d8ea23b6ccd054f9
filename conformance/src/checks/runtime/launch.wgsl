struct Shift {
    factor: f32,
    offset: vec2<f32>,
}

struct Window {
    first: u32,
    gain: f32,
}

struct Particle {
    position: vec3<f32>,
    id: u32,
}

var<immediate> shift: Shift;
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(1) @binding(0) var<uniform> window: Window;
@group(1) @binding(1) var<storage, read> also: array<f32>;

@compute @workgroup_size(1)
fn scale(@builtin(global_invocation_id) id: vec3<u32>) {
    let at = id.x + window.first;
    y[id.x] = window.gain * (shift.factor * x[at] + also[at]) + shift.offset[id.x % 2u];
}

@group(0) @binding(1) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(2) var<storage, read> bytes: array<u32>;
@group(0) @binding(4) var<storage, read_write> lengths: array<u32, 2>;

@compute @workgroup_size(4)
fn tag(@builtin(local_invocation_index) index: u32) {
    particles[index].id += extractBits(bytes[index / 4u], index % 4u * 8u, 8u);
    particles[index].position.z = particles[index].position.x;
    if index == 0u {
        lengths = array(arrayLength(&particles), arrayLength(&bytes));
    }
}

@group(0) @binding(5) var<storage, read_write> visits: array<atomic<u32>>;

@compute @workgroup_size(2)
fn visit(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    atomicAdd(&visits[(id.z * groups.y + id.y) * groups.x * 2u + id.x], 1u);
}
