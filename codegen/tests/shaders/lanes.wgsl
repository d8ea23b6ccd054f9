@group(0) @binding(0) var<storage, read_write> values: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) index: u32, @builtin(subgroup_id) subgroup: u32) {
    var x = values[index];
    // Control flow is subgroup-uniform here, so no ballot is needed.
    if subgroup == 0u {
        for (var distance = 1u; distance < 8u; distance *= 2u) {
            x += subgroupShuffleXor(x, distance);
        }
    }
    // The lanes diverge here.
    while x > 1u {
        if x == 7u {
            return;
        }
        x = x / 2u + subgroupBallot(x < 4u).x % 2u;
    }
    values[index] = subgroupExclusiveAdd(x);
}
