// Ranks digits within a warp of 32 threads. Matching in workgroup memory is faster than one ballot per digit bit.
//
// Defined by the caller: `sync_warp`, a barrier for at least the warp, and `is_digit_uniform`.

// For each warp and digit, a mask of the lanes whose current key has that digit.
var<workgroup> warp_peers: array<atomic<u32>, WARPS * DIGITS>;

fn prepare_ranking(thread: u32) {
    for (var warp = 0u; warp < WARPS; warp++) {
        atomicStore(&warp_peers[warp * DIGITS + thread], 0u);
    }
}

// Returns the number of keys with `digit` that precede this thread's current key in its warp.
fn rank_in_warp(digit: u32, thread: u32) -> u32 {
    let slot = thread / 32u * DIGITS + digit;
    let lane_bit = 1u << (thread % 32u);
    atomicOr(&warp_peers[slot], lane_bit);
    sync_warp();
    let peers = atomicLoad(&warp_peers[slot]);
    let rank = atomicLoad(&warp_digits[slot]) + countOneBits(peers & (lane_bit - 1u));
    sync_warp();
    if peers >> (thread % 32u) == 1u {
        atomicStore(&warp_peers[slot], 0u);
        atomicStore(&warp_digits[slot], rank + 1u);
    }
    sync_warp();
    return rank;
}

// Replaces each of `digits` with its rank in the warp, and keeps the digit in the upper 16 bits. Packing both into one
// word frees enough registers to double the workgroups per multiprocessor.
fn rank_digits(digits: ptr<function, array<u32, ITEMS>>, thread: u32) {
    let first = digits[0];
    var differences = 0u;
    for (var i = 0u; i < ITEMS; i++) {
        differences |= digits[i] ^ first;
    }
    // Fast path for equal digits, such as the high digits of small numbers, where all lanes would contend for one word.
    if is_digit_uniform(first, differences == 0u) {
        for (var i = 0u; i < ITEMS; i++) {
            digits[i] = i * 32u + thread % 32u + (first << 16u);
        }
        if thread % 32u == 0u {
            atomicStore(&warp_digits[thread / 32u * DIGITS + first], ITEMS * 32u);
        }
        return;
    }
    for (var i = 0u; i < ITEMS; i++) {
        digits[i] = rank_in_warp(digits[i], thread) + (digits[i] << 16u);
    }
}

const SCAN_CHUNK = 16u;

var<workgroup> addends: array<u32, THREADS>;
var<workgroup> chunk_sums: array<u32, THREADS / SCAN_CHUNK>;

// Returns the sum of `value` over the threads before `thread`. Consecutive calls need a barrier between them.
fn scan_exclusive(value: u32, thread: u32) -> u32 {
    addends[thread] = value;
    workgroupBarrier();
    var sum = 0u;
    for (var i = 0u; i < SCAN_CHUNK; i++) {
        sum += select(0u, addends[thread / SCAN_CHUNK * SCAN_CHUNK + i], i < thread % SCAN_CHUNK);
    }
    if thread % SCAN_CHUNK == SCAN_CHUNK - 1u {
        chunk_sums[thread / SCAN_CHUNK] = sum + value;
    }
    workgroupBarrier();
    for (var chunk = 0u; chunk < THREADS / SCAN_CHUNK; chunk++) {
        sum += select(0u, chunk_sums[chunk], chunk < thread / SCAN_CHUNK);
    }
    return sum;
}
