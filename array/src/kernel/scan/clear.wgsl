fn run_workgroup(workgroup_index: Index, thread_index: u32) {
    let index = workgroup_index * Index(WORKGROUP_SIZE) + Index(thread_index);
    if index < params.word_count {
        part_status[index] = 0u;
    }
}
