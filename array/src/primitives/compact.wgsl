// Writes the indices of a mask's true elements, followed by those of the false elements if `lists_false` is 1.
//
// Defined by the caller: the index type Position, THREADS, and ITEMS per thread.

struct Parameters {
    lists_false: u32,
    @align(8) len: Position,
}

var<immediate> mask: Parameters;
// The mask, with one bit per element.
@group(0) @binding(0) var<storage> words: array<u32>;
// The inclusive prefix sum of the number of set bits in each word.
@group(0) @binding(1) var<storage> prefix_counts: array<Position>;
@group(0) @binding(2) var<storage, read_write> positions: array<Position>;

fn list_positions(workgroup: u32, thread: u32) {
    for (var i = 0u; i < ITEMS; i++) {
        let position = Position(workgroup) * Position(ITEMS * THREADS) + Position(i * THREADS + thread);
        if position < mask.len {
            let remaining_bits = words[position / 32] >> (thread % 32u);
            let true_before = prefix_counts[position / 32] - Position(countOneBits(remaining_bits));
            if (remaining_bits & 1u) == 1u {
                positions[true_before] = position;
            } else if mask.lists_false == 1u {
                positions[prefix_counts[(mask.len - 1) / 32] + position - true_before] = position;
            }
        }
    }
}
