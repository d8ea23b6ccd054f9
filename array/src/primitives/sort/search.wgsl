// Binary search: finds the insertion index of each of `keys` in `sorted_keys`.

struct Parameters {
    order: Order,
    sorted_len: u32,
    len: u32,
    // The offset and stride of `keys`. A negative stride relies on wrapping arithmetic.
    first: u32,
    step: u32,
    // 1 to insert after equal keys, else 0.
    after_equals: u32,
}

var<immediate> search: Parameters;
@group(0) @binding(0) var<storage> sorted_keys: array<Key>;
@group(0) @binding(1) var<storage> keys: array<Key>;
@group(0) @binding(2) var<storage, read_write> insertion_indices: array<u32>;

fn searchsorted(workgroup: u32, thread: u32) {
    let index = workgroup * THREADS + thread;
    if index >= search.len {
        return;
    }
    let key_ordinal = to_ordinal(keys[search.first + index * search.step], search.order);
    // The result is in [`low`, `low + range_len`]. Every invocation runs the same number of iterations.
    var low = 0u;
    for (var range_len = search.sorted_len; range_len > 0u; range_len /= 2u) {
        let half = range_len - range_len / 2u;
        let probe_ordinal = to_ordinal(sorted_keys[low + half - 1u], search.order);
        let is_before = select(probe_ordinal < key_ordinal, probe_ordinal <= key_ordinal, search.after_equals == 1u);
        low += select(0u, half, is_before);
    }
    insertion_indices[index] = low;
}
