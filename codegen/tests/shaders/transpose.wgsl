struct Shape { rows: u32, columns: u32 }

var<immediate> shape: Shape;
@group(0) @binding(0) var<storage> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> transposed: array<f32>;
var<workgroup> tile: array<array<f32, 33>, 32>;

@compute @workgroup_size(32, 8)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let corner = group.xy * 32u;
    for (var row = 0u; row < 32u; row += 8u) {
        tile[local.y + row][local.x] = source[(corner.y + local.y + row) * shape.columns + corner.x + local.x];
    }
    workgroupBarrier();
    for (var row = 0u; row < 32u; row += 8u) {
        transposed[(corner.x + local.y + row) * shape.rows + corner.y + local.x] = tile[local.x][local.y + row];
    }
}
