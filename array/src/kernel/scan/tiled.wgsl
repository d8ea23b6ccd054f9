// ITEMS_PER_THREAD is odd, so threads that each access their own range have no bank conflicts.
var<workgroup> tile: array<Item, WORKGROUP_SIZE * ITEMS_PER_THREAD>;

// One workgroup scans one part of one row. Loads and stores are striped across threads, and each thread scans a
// contiguous range. The items stay in the tile and not in registers, so that more workgroups fit on a compute unit.
fn run_workgroup(workgroup_index: Index, thread_index: u32) {
    let part_id = acquire_part(workgroup_index, thread_index);
    let row = part_id / params.part_count;
    let part = part_id - row * params.part_count;
    if row >= params.row_count {
        return;
    }
    let first_item = part * Index(WORKGROUP_SIZE * ITEMS_PER_THREAD) + Index(thread_index);

    // Past the end of the row, the last item is repeated. That affects only totals that are never used.
    var items: array<Item, ITEMS_PER_THREAD>;
    for (var index = 0u; index < ITEMS_PER_THREAD; index++) {
        items[index] = load_item(row, min(first_item + Index(index * WORKGROUP_SIZE), params.item_count - 1));
    }
    for (var index = 0u; index < ITEMS_PER_THREAD; index++) {
        tile[index * WORKGROUP_SIZE + thread_index] = items[index];
    }
    workgroupBarrier();

    var total = tile[thread_index * ITEMS_PER_THREAD];
    for (var index = 1u; index < ITEMS_PER_THREAD; index++) {
        total = combine_items(total, tile[thread_index * ITEMS_PER_THREAD + index]);
    }
    let result = scan_workgroup(total, thread_index);
    let prefix = combine_items(get_prefix(row, part, result.total, thread_index), result.prefix);
    total = get_identity();
    for (var index = 0u; index < ITEMS_PER_THREAD; index++) {
        total = combine_items(total, tile[thread_index * ITEMS_PER_THREAD + index]);
        tile[thread_index * ITEMS_PER_THREAD + index] = combine_items(prefix, total);
    }
    workgroupBarrier();

    for (var index = 0u; index < ITEMS_PER_THREAD; index++) {
        let item = first_item + Index(index * WORKGROUP_SIZE);
        if item < params.item_count {
            store_item(row, item, tile[index * WORKGROUP_SIZE + thread_index]);
        }
    }
    if thread_index == 0u {
        store_part_total(row, part, result.total);
    }
}

// The reduction over the earlier threads of the workgroup, and over all its threads.
struct WorkgroupScan {
    prefix: Item,
    total: Item,
}
