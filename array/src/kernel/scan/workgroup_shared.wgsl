const SEGMENT_SIZE = 16u;
// One item of padding after each segment avoids bank conflicts, and holds the total of the segment.
var<workgroup> segments: array<Item, WORKGROUP_SIZE / SEGMENT_SIZE * (SEGMENT_SIZE + 1u)>;

// A raking scan of every thread's `value`.
fn scan_workgroup(value: Item, thread_index: u32) -> WorkgroupScan {
    let segment = thread_index / SEGMENT_SIZE;
    segments[thread_index + segment] = value;
    workgroupBarrier();
    if thread_index < WORKGROUP_SIZE / SEGMENT_SIZE {
        var total = get_identity();
        for (var index = 0u; index < SEGMENT_SIZE; index++) {
            let item = segments[thread_index * (SEGMENT_SIZE + 1u) + index];
            segments[thread_index * (SEGMENT_SIZE + 1u) + index] = total;
            total = combine_items(total, item);
        }
        segments[thread_index * (SEGMENT_SIZE + 1u) + SEGMENT_SIZE] = total;
    }
    workgroupBarrier();
    var result = WorkgroupScan(get_identity(), get_identity());
    for (var segment_index = 0u; segment_index < WORKGROUP_SIZE / SEGMENT_SIZE; segment_index++) {
        if segment_index == segment {
            result.prefix = result.total;
        }
        result.total = combine_items(result.total, segments[segment_index * (SEGMENT_SIZE + 1u) + SEGMENT_SIZE]);
    }
    result.prefix = combine_items(result.prefix, segments[thread_index + segment]);
    return result;
}
