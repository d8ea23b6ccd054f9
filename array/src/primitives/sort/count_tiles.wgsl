// The first kernel of a radix pass with one tile per workgroup: computes each tile's digit histogram.

var<workgroup> histogram: array<atomic<u32>, DIGITS>;

fn count_digits(workgroup: u32, thread: u32) {
    let tile = get_tile(workgroup);
    var thread_keys: array<Key, ITEMS>;
    load_keys(&thread_keys, tile, thread);
    atomicStore(&histogram[thread], 0u);
    workgroupBarrier();
    for (var i = 0u; i < ITEMS; i++) {
        if get_item_slot(i, thread) < tile.count {
            atomicAdd(&histogram[get_digit(thread_keys[i])], 1u);
        }
    }
    workgroupBarrier();
    counts[get_count_index(tile, thread)] = atomicLoad(&histogram[thread]);
}
