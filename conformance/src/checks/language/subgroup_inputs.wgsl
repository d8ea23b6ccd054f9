@group(0) @binding(0) var<storage, read_write> outputs: array<array<u32, 5>>;

// Unless subgroups are very narrow, the last one is not full.
@compute @workgroup_size(67)
fn main(
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
) {
    outputs[index] = array(size, lane, subgroup, subgroups, u32(subgroupAdd(1.0)));
}
