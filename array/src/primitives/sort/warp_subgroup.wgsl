// Warp operations for devices on which a warp of 32 threads is a subgroup or part of one.

fn sync_warp() {
    subgroupBarrier();
}

// Whether all keys of the warp have the same digit. `is_thread_uniform` is whether this thread's keys all have `digit`.
fn is_digit_uniform(digit: u32, is_thread_uniform: bool) -> bool {
    return subgroupAll(is_thread_uniform & (digit == subgroupBroadcastFirst(digit)));
}
