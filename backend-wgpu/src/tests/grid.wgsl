struct GridPosition {
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
}

@group(0) @binding(0) var<storage, read_write> visits: array<u32>;

@compute @workgroup_size(2)
fn main(position: GridPosition, @builtin(global_invocation_id) id: vec3<u32>) {
    if id.x == position.group.x * 2u + 1u {
        visits[position.group.x + position.groups.x * (id.y + position.groups.y * id.z)] += 1u;
    }
}
