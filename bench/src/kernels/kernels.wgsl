var<immediate> factor: f32;
var<immediate> side: u32;
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn saxpy(@builtin(global_invocation_id) id: vec3<u32>) {
    y[id.x] = factor * x[id.x] + y[id.x];
}

var<workgroup> tile: array<array<f32, 33>, 32>;

// `side` is a multiple of 32.
@compute @workgroup_size(32, 8)
fn transpose_tiles(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let corner = group.xy * 32u;
    for (var step = 0u; step < 32u; step += 8u) {
        tile[local.y + step][local.x] = x[(corner.y + local.y + step) * side + corner.x + local.x];
    }
    workgroupBarrier();
    for (var step = 0u; step < 32u; step += 8u) {
        y[(corner.x + local.y + step) * side + corner.y + local.x] = tile[local.x][local.y + step];
    }
}
