// A radix pass with one tile per workgroup. Each tile is first sorted in workgroup memory, so that writes coalesce.
//
// Each warp of 32 invocations ranks a contiguous range of the tile. Invocation `d` also computes the sums for digit
// `d`.
//
// Defined by the caller: THREADS, which equals DIGITS, and ITEMS per thread.

const WARPS = THREADS / 32u;

// For each warp and digit: first the count of ranked keys, then the index in the sorted tile of the first such key.
var<workgroup> warp_digits: array<atomic<u32>, WARPS * DIGITS>;
// For each digit, the output index minus the index in the sorted tile.
var<workgroup> output_offsets: array<u32, DIGITS>;
var<workgroup> staging: array<Key, THREADS * ITEMS>;

// Returns the index in the tile of item `item` of invocation `thread`.
fn get_item_slot(item: u32, thread: u32) -> u32 {
    return (thread / 32u * ITEMS + item) * 32u + thread % 32u;
}

// A partial tile is padded with keys that sort last.
fn load_keys(thread_keys: ptr<function, array<Key, ITEMS>>, tile: Tile, thread: u32) {
    let slot = get_item_slot(0u, thread);
    if tile.count == THREADS * ITEMS {
        for (var i = 0u; i < ITEMS; i++) {
            thread_keys[i] = keys[tile.first + slot + i * 32u];
        }
        return;
    }
    for (var i = 0u; i < ITEMS; i++) {
        let key = keys[tile.first + min(slot + i * 32u, tile.count - 1u)];
        thread_keys[i] = select(get_padding_key(sort.order), key, slot + i * 32u < tile.count);
    }
}

// Sorts `tile` into `staging`, and stores each item's index in `staging` in `ranks`.
fn stage_keys(ranks: ptr<function, array<u32, ITEMS>>, tile: Tile, thread: u32) {
    var thread_keys: array<Key, ITEMS>;
    load_keys(&thread_keys, tile, thread);
    for (var warp = 0u; warp < WARPS; warp++) {
        atomicStore(&warp_digits[warp * DIGITS + thread], 0u);
    }
    prepare_ranking(thread);
    for (var i = 0u; i < ITEMS; i++) {
        ranks[i] = get_digit(thread_keys[i]);
    }
    workgroupBarrier();
    rank_digits(ranks, thread);
    workgroupBarrier();

    var warp_offsets: array<u32, WARPS>;
    var count = 0u;
    for (var warp = 0u; warp < WARPS; warp++) {
        warp_offsets[warp] = count;
        count += atomicLoad(&warp_digits[warp * DIGITS + thread]);
    }
    publish_aggregate(tile, thread, count);
    let start = scan_exclusive(count, thread);
    for (var warp = 0u; warp < WARPS; warp++) {
        atomicStore(&warp_digits[warp * DIGITS + thread], start + warp_offsets[warp]);
    }
    workgroupBarrier();

    for (var i = 0u; i < ITEMS; i++) {
        ranks[i] = (ranks[i] & 0xffffu) + atomicLoad(&warp_digits[thread / 32u * DIGITS + (ranks[i] >> 16u)]);
        staging[ranks[i]] = thread_keys[i];
    }
    output_offsets[thread] = get_digit_offset(tile, thread, count) - start;
    workgroupBarrier();
}

// Writes the key at `slot` of the sorted tile, unless it is padding, and returns its output index.
fn write_key(tile: Tile, slot: u32) -> u32 {
    let key = staging[slot];
    let output_index = output_offsets[get_digit(key)] + slot;
    if slot < tile.count {
        sorted_keys[output_index] = key;
    }
    return output_index;
}

fn sort_by_digit(workgroup: u32, thread: u32) {
    let tile = claim_tile(workgroup, thread);
    var ranks: array<u32, ITEMS>;
    stage_keys(&ranks, tile, thread);
    for (var i = 0u; i < ITEMS; i++) {
        write_key(tile, i * THREADS + thread);
    }
}

fn argsort_by_digit(workgroup: u32, thread: u32) {
    let tile = claim_tile(workgroup, thread);
    var ranks: array<u32, ITEMS>;
    stage_keys(&ranks, tile, thread);
    var source_indices: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        source_indices[i] = get_source_index(tile, min(get_item_slot(i, thread), tile.count - 1u));
    }
    var destinations: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        destinations[i] = write_key(tile, i * THREADS + thread);
    }
    workgroupBarrier();
    for (var i = 0u; i < ITEMS; i++) {
        staging[ranks[i]] = Key(source_indices[i]);
    }
    workgroupBarrier();
    for (var i = 0u; i < ITEMS; i++) {
        if i * THREADS + thread < tile.count {
            sorted_indices[destinations[i]] = u32(staging[i * THREADS + thread]);
        }
    }
}
