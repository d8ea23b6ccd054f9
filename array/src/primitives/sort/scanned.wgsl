// Output offsets from a prefix sum of the tiles' digit counts, which runs between the two kernels of a pass.

// The first kernel writes `counts`, and the second reads their inclusive prefix sum, `count_sums`.
@group(0) @binding(4) var<storage, read_write> counts: array<u32>;
@group(0) @binding(4) var<storage> count_sums: array<u32>;

// Counts are stored in output order: by row, then digit, then tile.
fn get_count_index(tile: Tile, digit: u32) -> u32 {
    return (tile.row * DIGITS + digit) * sort.tiles_per_row + tile.column;
}

fn claim_tile(workgroup: u32, thread: u32) -> Tile {
    return get_tile(workgroup);
}

fn publish_aggregate(tile: Tile, digit: u32, count: u32) {}

// Returns the output index of the first key of `tile` that has `digit`.
fn get_digit_offset(tile: Tile, digit: u32, count: u32) -> u32 {
    let slot = get_count_index(tile, digit);
    if slot == 0u {
        return 0u;
    }
    return count_sums[slot - 1u];
}
