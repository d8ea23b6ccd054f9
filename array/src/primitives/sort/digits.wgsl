// Definitions shared by the radix sort kernels. Each pass divides the rows into tiles, and sorts the keys by one digit.
//
// Defined by the caller: DIGIT_BITS.

const DIGITS = 1u << DIGIT_BITS;

fn get_digit(key: Key) -> u32 {
    return u32(to_ordinal(key, sort.order) >> (sort.pass_index * DIGIT_BITS)) & (DIGITS - 1u);
}

struct Tile {
    // The tile's index among all tiles.
    index: u32,
    row: u32,
    // The tile's index within its row.
    column: u32,
    // The index in `keys` of the tile's first key, and the number of keys.
    first: u32,
    count: u32,
}

fn get_tile(index: u32) -> Tile {
    let row = index / sort.tiles_per_row;
    let column = index - row * sort.tiles_per_row;
    let start = column * sort.tile_len;
    return Tile(index, row, column, row * sort.row_len + start, min(sort.tile_len, sort.row_len - start));
}

// Returns the original index in its row of the key at `slot` of `tile`. In the first pass, that is its current index.
fn get_source_index(tile: Tile, slot: u32) -> u32 {
    if sort.pass_index == 0u {
        return tile.column * sort.tile_len + slot;
    }
    return indices[tile.first + slot];
}
