// Reduces each aligned range of `count` lanes. Every lane of a range receives its result.
fn reduce_lanes_N(value: Total_N, count: u32) -> Total_N {
    var total = value;
    for (var distance = 1u; distance < SUBGROUP_SIZE; distance *= 2u) {
        if distance < count {
            total = combine_N(total, Total_N(subgroupShuffleXor(Stored_N(total), distance)));
        }
    }
    return total;
}

// Reduces the values of a group of adjacent threads. Every thread receives the result.
fn reduce_group_N(
    value: Total_N, thread_index: u32, thread_rank: u32, group_size: u32, thread_stride: u32, should_broadcast: bool,
) -> Total_N {
    let total = reduce_lanes_N(value, group_size);
    if group_size <= SUBGROUP_SIZE {
        return total;
    }
    if thread_index % SUBGROUP_SIZE == 0u {
        totals_T[thread_index / SUBGROUP_SIZE] = Stored_N(total);
    }
    workgroupBarrier();
    let subgroup_count = group_size / SUBGROUP_SIZE;
    let subgroup_total =
        totals_T[(thread_index - thread_rank) / SUBGROUP_SIZE + (thread_index & (subgroup_count - 1u))];
    return reduce_lanes_N(Total_N(subgroup_total), subgroup_count);
}
