// Bottom-up merge sort of as many whole rows as fit in one workgroup.
//
// A key stays in its invocation. Each merge computes the key's new rank by a binary search of the other run.
//
// Defined by the caller: THREADS, and ITEMS per thread.

const CAPACITY = THREADS * ITEMS;

var<workgroup> ordinals: array<Key, CAPACITY + CAPACITY / 32u>;

// Binary searches probe at powers of two, which without padding would all fall in one memory bank.
fn get_padded_index(slot: u32) -> u32 {
    return slot + slot / 32u;
}

// An invocation's keys, the offset of each key's row in the workgroup's range, and each key's rank within its row.
struct ThreadItems {
    first: u32,
    count: u32,
    keys: array<Key, ITEMS>,
    row_offsets: array<u32, ITEMS>,
    ranks: array<u32, ITEMS>,
}

fn merge_runs(items: ptr<function, ThreadItems>, thread: u32, width: u32) {
    var key_ordinals: array<Key, ITEMS>;
    var preceding_counts: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        key_ordinals[i] = to_ordinal(items.keys[i], sort.order);
        preceding_counts[i] = 0u;
        if i * THREADS + thread < items.count {
            ordinals[get_padded_index(items.row_offsets[i] + items.ranks[i])] = key_ordinals[i];
        }
    }
    workgroupBarrier();
    for (var stride = width; stride > 0u; stride >>= 1u) {
        for (var i = 0u; i < ITEMS; i++) {
            let other_run = (items.ranks[i] ^ width) & ~(width - 1u);
            let probe = other_run + preceding_counts[i] + stride - 1u;
            if probe < min(other_run + width, sort.row_len) {
                let other = ordinals[get_padded_index(items.row_offsets[i] + probe)];
                // Among equal keys, those of the earlier run go first.
                let is_before = select(other < key_ordinals[i], other <= key_ordinals[i], other_run < items.ranks[i]);
                preceding_counts[i] += select(0u, stride, is_before);
            }
        }
    }
    workgroupBarrier();
    for (var i = 0u; i < ITEMS; i++) {
        items.ranks[i] = (items.ranks[i] & ~width) + preceding_counts[i];
    }
}

fn sort_keys(items: ptr<function, ThreadItems>, workgroup: u32, thread: u32) {
    let keys_per_workgroup = CAPACITY / sort.row_len * sort.row_len;
    items.first = workgroup * keys_per_workgroup;
    items.count = min(keys_per_workgroup, sort.row_count * sort.row_len - items.first);
    for (var i = 0u; i < ITEMS; i++) {
        // An out-of-range item duplicates the last key, and is not written.
        let slot = min(i * THREADS + thread, items.count - 1u);
        items.keys[i] = keys[items.first + slot];
        items.ranks[i] = slot % sort.row_len;
        items.row_offsets[i] = slot - items.ranks[i];
    }
    for (var width = 1u; width < sort.row_len; width *= 2u) {
        merge_runs(items, thread, width);
    }
    for (var i = 0u; i < ITEMS; i++) {
        if i * THREADS + thread < items.count {
            sorted_keys[items.first + items.row_offsets[i] + items.ranks[i]] = items.keys[i];
        }
    }
}

fn sort_short_rows(workgroup: u32, thread: u32) {
    var items: ThreadItems;
    sort_keys(&items, workgroup, thread);
}

fn argsort_short_rows(workgroup: u32, thread: u32) {
    var items: ThreadItems;
    sort_keys(&items, workgroup, thread);
    for (var i = 0u; i < ITEMS; i++) {
        let slot = i * THREADS + thread;
        if slot < items.count {
            sorted_indices[items.first + items.row_offsets[i] + items.ranks[i]] = slot - items.row_offsets[i];
        }
    }
}
