// Counts the occurrences of each value. The first bins are counted in workgroup memory, to reduce the contention that a
// small bin count causes.

struct Parameters {
    len: u32,
    // The number of bins counted in workgroup memory: at most LOCAL_BINS.
    local_bin_count: u32,
}

var<immediate> params: Parameters;
@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>>;

var<workgroup> local_bins: array<atomic<u32>, LOCAL_BINS>;

fn bincount(workgroup: u32, thread: u32) {
    for (var bin = thread; bin < params.local_bin_count; bin += THREADS) {
        atomicStore(&local_bins[bin], 0u);
    }
    workgroupBarrier();
    for (var i = 0u; i < ITEMS; i++) {
        let index = (workgroup * ITEMS + i) * THREADS + thread;
        if index < params.len {
            let bin = values[index];
            if bin < params.local_bin_count {
                atomicAdd(&local_bins[bin], 1u);
            } else {
                atomicAdd(&bins[bin], 1u);
            }
        }
    }
    workgroupBarrier();
    for (var bin = thread; bin < params.local_bin_count; bin += THREADS) {
        let count = atomicLoad(&local_bins[bin]);
        if count > 0u {
            atomicAdd(&bins[bin], count);
        }
    }
}
