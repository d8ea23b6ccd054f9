// The grid has a second dimension only because the first is limited in size.
@compute @workgroup_size(WORKGROUP_SIZE)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread_index: u32,
) {
    run_workgroup(Index(id.y) * Index(grid.x) + Index(id.x), thread_index);
}
