// Each workgroup waits for the running total of the one that started before it.

@group(0) @binding(0) var<storage, read_write> started: atomic<u32>;
@group(0) @binding(1) var<storage, read_write> totals: array<atomic<u32>>;

@compute @workgroup_size(1)
fn main() {
    let index = atomicAdd(&started, 1u);
    var before = 0u;
    while index > 0u && before == 0u {
        before = atomicLoad(&totals[index - 1u]);
    }
    atomicStore(&totals[index], before + index + 1u);
}
