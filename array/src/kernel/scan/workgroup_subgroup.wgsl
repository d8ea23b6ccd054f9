var<workgroup> subgroup_totals: array<Item, WORKGROUP_SIZE / SUBGROUP_SIZE>;

// Scans every thread's `value` with subgroup shuffles.
fn scan_workgroup(value: Item, thread_index: u32) -> WorkgroupScan {
    let lane = thread_index % SUBGROUP_SIZE;
    var total = value;
    for (var distance = 1u; distance < SUBGROUP_SIZE; distance *= 2u) {
        let previous = subgroupShuffleUp(total, distance);
        total = select(total, combine_items(previous, total), lane >= distance);
    }
    let lane_prefix = select(subgroupShuffleUp(total, 1u), get_identity(), lane == 0u);
    if lane == SUBGROUP_SIZE - 1u {
        subgroup_totals[thread_index / SUBGROUP_SIZE] = total;
    }
    workgroupBarrier();
    var result = WorkgroupScan(get_identity(), get_identity());
    for (var subgroup = 0u; subgroup < WORKGROUP_SIZE / SUBGROUP_SIZE; subgroup++) {
        result.prefix = select(result.prefix, result.total, subgroup == thread_index / SUBGROUP_SIZE);
        result.total = combine_items(result.total, subgroup_totals[subgroup]);
    }
    result.prefix = combine_items(result.prefix, lane_prefix);
    return result;
}
