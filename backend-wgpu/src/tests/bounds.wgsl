struct Large { values: array<u32, 40> }

var<immediate> three: u32;
@group(5) @binding(9) var<storage> input: array<u32>;
@group(0) @binding(3) var<storage> empty: array<Large>;
@group(2) @binding(0) var<storage, read_write> counters: array<atomic<u32>>;
@group(2) @binding(1) var<storage, read_write> out: array<u32>;
var<private> pair: array<u32, 2> = array(1u, 2u);

fn increment(value: ptr<private, u32>) {
    *value += 1u;
}

@compute @workgroup_size(1)
fn main() {
    out[0] = input[three - 1u];
    out[1] = input[3];
    out[2] = arrayLength(&input);
    let large = empty[0];
    out[3] = large.values[three] + arrayLength(&empty);
    out[4] = input[-i32(three)];
    out[5] = atomicAdd(&counters[three], 1u);
    out[6] = atomicAdd(&counters[0], 1u);
    out[7] = vec3(1u, 2u, 3u)[three];
    increment(&pair[three]);
    increment(&pair[three - 2u]);
    out[8] = pair[0] + pair[1];
    out[9] = pair[three];
    out[three + 7u] = 1u;
}
