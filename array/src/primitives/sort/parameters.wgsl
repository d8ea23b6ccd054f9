// The parameters and buffers of every sort kernel: contiguous rows of keys, and each key's index within its row.

struct Parameters {
    order: Order,
    row_count: u32,
    // The number of keys per row.
    row_len: u32,
    // The number of tiles per row, and of keys in each tile except the last.
    tiles_per_row: u32,
    tile_len: u32,
    // The index of the current digit, from the least significant, and the number of digits.
    pass_index: u32,
    pass_count: u32,
    // The number of tiles whose digits one workgroup counts.
    tiles_per_workgroup: u32,
}

var<immediate> sort: Parameters;
@group(0) @binding(0) var<storage> keys: array<Key>;
@group(0) @binding(1) var<storage> indices: array<u32>;
@group(0) @binding(2) var<storage, read_write> sorted_keys: array<Key>;
@group(0) @binding(3) var<storage, read_write> sorted_indices: array<u32>;
