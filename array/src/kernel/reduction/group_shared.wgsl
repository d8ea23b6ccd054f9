const RAKING_THREADS_N = select(16u, 32u, WORKGROUP_SIZE > 256u);

// Reduces the values of a thread group whose threads are `thread_stride` apart. The result is valid at rank 0, or with
// `should_broadcast` at every rank. Two raking steps need fewer barriers than a tree.
fn reduce_group_N(
    value: Total_N, thread_index: u32, thread_rank: u32, group_size: u32, thread_stride: u32, should_broadcast: bool,
) -> Total_N {
    var total = value;
    totals_T[thread_index] = Stored_N(total);
    workgroupBarrier();
    if thread_rank < RAKING_THREADS_N {
        totals_T[thread_index] =
            Stored_N(reduce_strided_N(thread_index, RAKING_THREADS_N * thread_stride, group_size / RAKING_THREADS_N));
    }
    workgroupBarrier();
    if should_broadcast | (thread_rank == 0u) {
        total = reduce_strided_N(
            thread_index - thread_rank * thread_stride, thread_stride, min(group_size, RAKING_THREADS_N),
        );
    }
    return total;
}
