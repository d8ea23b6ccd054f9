// The comments give offsets, in words.

struct Body {
    position: vec3<f32>,          // 0
    mass: f32,                    // 3
    spin: mat3x3<f32>,            // 4, 8, 12
    @size(12) tag: f32,           // 16
    @align(32) pair: vec2<f32>,   // 24
    trail: array<vec3<f32>, 2>,   // 28, 32
    last: f32,                    // 36, and 40 in all
}

struct World {
    count: f32,                   // 0
    @align(32) bodies: array<Body>, // 8
}

struct Settings {
    scale: f32,                   // 0
    shifts: array<vec4<f32>, 2>,  // 4, 8
    turn: mat2x3<f32>,            // 12, 16
}

struct Params { first: f32, axis: vec3<f32>, index: u32, last: f32 }

var<immediate> params: Params;
@group(0) @binding(0) var<storage> old: World;
@group(0) @binding(5) var<storage, read_write> updated: World;
@group(2) @binding(0) var<uniform> settings: Settings;
@group(1) @binding(3) var<storage, read_write> floats: array<f32>;
@group(1) @binding(4) var<storage, read_write> words: array<u32>;

fn count_bodies() -> u32 { return arrayLength(&old.bodies); }

@compute @workgroup_size(4)
fn copy_bodies(@builtin(global_invocation_id) id: vec3<u32>) {
    var body = old.bodies[id.x];
    body.tag = body.position.z + body.mass + body.spin[2].y + body.pair.y + body.trail[1].x + body.last;
    updated.bodies[id.x] = body;
    if id.x == 0u { updated.count = old.count + f32(count_bodies()); }
}

@compute @workgroup_size(1)
fn read_settings() {
    let i = params.index;
    let values = array(
        params.first, params.axis[i], params.last, settings.scale, settings.shifts[i][i], settings.turn[i].z,
        (settings.turn * vec2(1.0, 100.0)).y,
    );
    for (var j = 0; j < 7; j++) { floats[j] = values[j]; }
}

struct Position {
    @builtin(local_invocation_id) local: vec3<u32>,
    @builtin(workgroup_id) workgroup: vec3<u32>,
}

fn encode_digits(v: vec3<u32>) -> u32 { return dot(v, vec3(1u, 100u, 10000u)); }

@compute @workgroup_size(4, 3, 2)
fn write_ids(
    position: Position,
    @builtin(global_invocation_id) id: vec3<u32>,
    @builtin(local_invocation_index) index: u32,
    @builtin(num_workgroups) workgroups: vec3<u32>,
) {
    let at = 4u * (id.x + 8u * (id.y + 9u * id.z));
    words[at] = encode_digits(position.local);
    words[at + 1u] = encode_digits(position.workgroup);
    words[at + 2u] = index;
    words[at + 3u] = encode_digits(workgroups);
}

override width = 6u;
override half_width = width / 2u;
@id(7) override negate = true;
var<workgroup> cells: array<u32, 2u * half_width>;
var<private> bias = half_width * 100u;

@compute @workgroup_size(width)
fn reverse_words(@builtin(local_invocation_index) index: u32) {
    cells[index] = words[index];
    workgroupBarrier();
    words[index] = select(0u, bias - cells[width - 1u - index], negate);
}
