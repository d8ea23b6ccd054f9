// Sums runs of `RUN` values, and takes the root. `T` and `RUN` come from the caller.

override WIDTH: u32;
@group(0) @binding(0) var<storage, read> values: array<T>;
@group(0) @binding(1) var<storage, read_write> roots: array<T>;

@compute @workgroup_size(WIDTH)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var sums: array<T, RUN + 1>;
    for (var index = 0u; index < RUN; index++) {
        sums[index + 1u] = sums[index] + values[id.x * RUN + index];
    }
    roots[id.x] = triga_sqrt_T(sums[RUN]);
}
