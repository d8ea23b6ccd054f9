enable f16;

struct Particle { position: vec3<f32>, mass: f32, spin: mat3x3<f32>, charge: f16 }
struct World { moved: atomic<u32>, particles: array<Particle> }

const WEIGHTS = array(0.25, 0.5, 0.25);

@group(0) @binding(0) var<storage, read_write> world: World;
var<private> steps: i32 = 1;

fn push(particle: ptr<function, Particle>, axis: u32) {
    (*particle).position[axis] += WEIGHTS[axis] * f32((*particle).charge);
    steps = steps * 3 / i32((*particle).mass);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var particle = world.particles[id.x];
    for (var axis = 0u; axis < 3u; axis++) {
        switch steps {
            case 0, 1: { continue; }
            default: { push(&particle, axis); }
        }
    }
    world.particles[id.x] = particle;
    atomicAdd(&world.moved, arrayLength(&world.particles));
}
