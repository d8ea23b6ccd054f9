// Onesweep (Adinets and Merrill, 2022): one kernel counts the digits of all passes. Each pass is then one kernel, in
// which a tile finds its output offsets by decoupled look-back over the preceding tiles.

// Zero-initialized. Holds the tile counter of each pass; the start of each digit, by row and pass; and the status word
// of each tile and digit.
@group(0) @binding(4) var<storage, read_write> look_back_state: array<atomic<u32>>;

fn get_start_index(row: u32, pass_index: u32, digit: u32) -> u32 {
    return (1u + row * sort.pass_count + pass_index) * DIGITS + digit;
}

fn get_status_index(tile: u32, digit: u32) -> u32 {
    return (1u + sort.row_count * sort.pass_count + tile) * DIGITS + digit;
}

// A status word is a 2-bit flag above a count. The flags rotate by two in each pass, so that INCLUSIVE_PREFIX of one
// pass is NOT_READY in the next, and the buffer never needs clearing.
const NOT_READY = 0u;
const AGGREGATE = 1u;
const INCLUSIVE_PREFIX = 2u;
const COUNT_BITS = 30u;

fn publish_status(tile: Tile, digit: u32, flag: u32, count: u32) {
    let status = ((flag + 2u * sort.pass_index) << COUNT_BITS) | count;
    atomicStore(&look_back_state[get_status_index(tile.index, digit)], status);
}

var<workgroup> claimed_tile: u32;

// Tiles are assigned in the order in which workgroups start, so no workgroup waits for one that is not running.
fn claim_tile(workgroup: u32, thread: u32) -> Tile {
    if thread == 0u {
        claimed_tile = atomicAdd(&look_back_state[sort.pass_index], 1u);
    }
    return get_tile(workgroupUniformLoad(&claimed_tile));
}

fn publish_aggregate(tile: Tile, digit: u32, count: u32) {
    publish_status(tile, digit, AGGREGATE, count);
}

// The number of status words read at a time, to hide memory latency.
const WINDOW = 4u;

// Returns the output index of the first key of `tile` that has `digit`.
fn get_digit_offset(tile: Tile, digit: u32, count: u32) -> u32 {
    let start_index = get_start_index(tile.row, sort.pass_index, digit);
    let start = tile.row * sort.row_len + atomicLoad(&look_back_state[start_index]);
    var prefix = 0u;
    var remaining = tile.column;
    while remaining > 0u {
        var statuses: array<u32, WINDOW>;
        for (var i = 0u; i < WINDOW; i++) {
            let column = remaining - min(i + 1u, remaining);
            statuses[i] = atomicLoad(&look_back_state[get_status_index(tile.index - tile.column + column, digit)]);
        }
        var is_ready = true;
        for (var i = 0u; i < WINDOW; i++) {
            let flag = ((statuses[i] >> COUNT_BITS) - 2u * sort.pass_index) & 3u;
            is_ready = is_ready & (flag != NOT_READY) & (remaining > 0u);
            if is_ready {
                prefix += statuses[i] & ((1u << COUNT_BITS) - 1u);
                remaining = select(remaining - 1u, 0u, flag == INCLUSIVE_PREFIX);
            }
        }
    }
    publish_status(tile, digit, INCLUSIVE_PREFIX, prefix + count);
    return start + prefix;
}

const MAX_PASSES = (KEY_BITS + DIGIT_BITS - 1u) / DIGIT_BITS;

var<workgroup> histograms: array<atomic<u32>, MAX_PASSES * DIGITS>;

fn count_all_digits(workgroup: u32, thread: u32) {
    for (var pass_index = 0u; pass_index < MAX_PASSES; pass_index++) {
        atomicStore(&histograms[pass_index * DIGITS + thread], 0u);
    }
    workgroupBarrier();
    let workgroups_per_row = (sort.tiles_per_row + sort.tiles_per_workgroup - 1u) / sort.tiles_per_workgroup;
    let row = workgroup / workgroups_per_row;
    let first = workgroup % workgroups_per_row * sort.tiles_per_workgroup;
    for (var column = first; column < min(first + sort.tiles_per_workgroup, sort.tiles_per_row); column++) {
        let tile = get_tile(row * sort.tiles_per_row + column);
        var thread_keys: array<Key, ITEMS>;
        load_keys(&thread_keys, tile, thread);
        for (var i = 0u; i < ITEMS; i++) {
            let key_ordinal = to_ordinal(thread_keys[i], sort.order);
            for (var pass_index = 0u; pass_index < MAX_PASSES; pass_index++) {
                // Padding is counted too, but it has the highest digit, whose count affects no start offset.
                if pass_index < sort.pass_count {
                    let digit = u32(key_ordinal >> (pass_index * DIGIT_BITS)) & (DIGITS - 1u);
                    atomicAdd(&histograms[pass_index * DIGITS + digit], 1u);
                }
            }
        }
    }
    for (var pass_index = 0u; pass_index < sort.pass_count; pass_index++) {
        workgroupBarrier();
        let start = scan_exclusive(atomicLoad(&histograms[pass_index * DIGITS + thread]), thread);
        atomicAdd(&look_back_state[get_start_index(row, pass_index, thread)], start);
    }
}
