// Warp operations without subgroups. All warps of the workgroup must follow the same control flow.

fn sync_warp() {
    workgroupBarrier();
}

fn is_digit_uniform(digit: u32, is_thread_uniform: bool) -> bool {
    return false;
}
