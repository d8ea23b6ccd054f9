// A radix pass with one tile per invocation, which suits CPUs: there are no barriers or atomics, and each invocation
// reads its keys sequentially.
//
// Defined by the caller: THREADS.

// A counter for each tile and digit. Mesa takes seconds to compile a local array of this size.
@group(0) @binding(5) var<storage, read_write> digit_counters: array<u32>;

// Increments the counter of `tile` for the digit of `key`, and returns its previous value.
fn increment_counter(tile: Tile, key: Key) -> u32 {
    let slot = tile.index * DIGITS + get_digit(key);
    let previous = digit_counters[slot];
    digit_counters[slot] = previous + 1u;
    return previous;
}

fn count_digits(workgroup: u32, thread: u32) {
    let tile = get_tile(workgroup * THREADS + thread);
    if tile.row >= sort.row_count {
        return;
    }
    for (var digit = 0u; digit < DIGITS; digit++) {
        digit_counters[tile.index * DIGITS + digit] = 0u;
    }
    for (var slot = 0u; slot < tile.count; slot++) {
        increment_counter(tile, keys[tile.first + slot]);
    }
    for (var digit = 0u; digit < DIGITS; digit++) {
        counts[get_count_index(tile, digit)] = digit_counters[tile.index * DIGITS + digit];
    }
}

// Returns this invocation's tile, with its counters set to the output offsets. An inactive invocation's tile is empty.
fn prepare_tile(workgroup: u32, thread: u32) -> Tile {
    let tile = get_tile(workgroup * THREADS + thread);
    if tile.row >= sort.row_count {
        return Tile();
    }
    for (var digit = 0u; digit < DIGITS; digit++) {
        digit_counters[tile.index * DIGITS + digit] = get_digit_offset(tile, digit, 0u);
    }
    return tile;
}

// Writes the key at `slot` of `tile`, and returns its output index.
fn write_key(tile: Tile, slot: u32) -> u32 {
    let key = keys[tile.first + slot];
    let output_index = increment_counter(tile, key);
    sorted_keys[output_index] = key;
    return output_index;
}

fn sort_by_digit(workgroup: u32, thread: u32) {
    let tile = prepare_tile(workgroup, thread);
    for (var slot = 0u; slot < tile.count; slot++) {
        write_key(tile, slot);
    }
}

fn argsort_by_digit(workgroup: u32, thread: u32) {
    let tile = prepare_tile(workgroup, thread);
    for (var slot = 0u; slot < tile.count; slot++) {
        sorted_indices[write_key(tile, slot)] = get_source_index(tile, slot);
    }
}
