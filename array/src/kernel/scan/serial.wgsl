// One thread scans one part of one row. Adjacent threads take adjacent rows.
fn run_workgroup(workgroup_index: Index, thread_index: u32) {
    let global_index = workgroup_index * Index(WORKGROUP_SIZE) + Index(thread_index);
    let part = global_index / params.row_count;
    let row = global_index - part * params.row_count;
    if part >= params.part_count {
        return;
    }
    let prefix = get_prefix(row, part, get_identity(), thread_index);
    let end = min((part + 1) * params.part_size, params.item_count);
    // The running total excludes the prefix, whose magnitude would add rounding error at every step.
    var total = get_identity();
    for (var item = part * params.part_size; item < end; item += 1) {
        total = combine_items(total, load_item(row, item));
        store_item(row, item, combine_items(prefix, total));
    }
    store_part_total(row, part, total);
}
