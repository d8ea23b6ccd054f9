// Sums each segment of terms with a group of threads, in an order that depends only on `starts`.
//
// Defined by the caller: the type `Element`, `add`, and `load_term` with its buffers.

struct Parameters {
    segment_count: u32,
    // A power of two.
    threads_per_segment: u32,
    last_column: u32,
}

var<immediate> params: Parameters;
@group(0) @binding(0) var<storage> starts: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<Element>;

const WORKGROUP_SIZE = 128u;
var<workgroup> partial_sums: array<Element, WORKGROUP_SIZE>;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let shift = countTrailingZeros(params.threads_per_segment);
    let segment = group.x * (WORKGROUP_SIZE >> shift) + (thread >> shift);
    let thread_rank = thread & (params.threads_per_segment - 1u);

    var sum = Element();
    if segment < params.segment_count {
        let start = starts[segment];
        let count = starts[segment + 1u] - start;
        for (var i = thread_rank; i < count; i += params.threads_per_segment) {
            sum = add(sum, load_term(start + i));
        }
    }

    for (var stride = params.threads_per_segment / 2u; stride > 0u; stride /= 2u) {
        if thread_rank >= stride && thread_rank < 2u * stride {
            partial_sums[thread] = sum;
        }
        workgroupBarrier();
        if thread_rank < stride {
            sum = add(sum, partial_sums[thread + stride]);
        }
    }
    if segment < params.segment_count && thread_rank == 0u {
        sums[segment] = sum;
    }
}
