// Decoupled look-back for a single-pass scan. Parts publish totals in a Fenwick tree of radix 16, and each part waits
// for the few that cover the parts before it. Unlike in a chained look-back, the order of the reduction depends only on
// the part's index, so results are bitwise reproducible and as accurate as a pairwise sum.
//
// A part whose index ends in `n` hexadecimal digits of 15 publishes the total of the 16^n parts that end with it.
// Atomics are relaxed, so each word of `part_status` holds one field of that total in its lower half, and its own ready
// flag. Word 0 is a counter.
//
// Requires: the type Word, WORD_BITS, and the STATUS_WORDS of each part.
const LEVEL_COUNT = 8u;
const FIELD_BITS = WORD_BITS / 2u;
const READY_FLAG = Word(1 << FIELD_BITS);

var<workgroup> acquired_part_id: u32;
var<workgroup> sibling_totals: array<Item, 16u * LEVEL_COUNT>;
var<workgroup> level_totals: array<Item, LEVEL_COUNT>;

// Parts are assigned in the order in which workgroups start, so that none waits for a workgroup that is not resident.
fn acquire_part(workgroup_index: Index, thread_index: u32) -> Index {
    if thread_index == 0u {
        acquired_part_id = u32(atomicAdd(&part_status[0], Word(1)));
    }
    workgroupBarrier();
    return Index(acquired_part_id);
}

fn publish_total(part_id: u32, total: Item) {
    let words = convert_to_words(total);
    for (var field = 0u; field < ITEM_BITS / FIELD_BITS; field++) {
        let bits = Word(words[field * FIELD_BITS / 32u] >> (field * FIELD_BITS % 32u)) & (READY_FLAG - 1);
        atomicStore(&part_status[(part_id + 1u) * STATUS_WORDS + field], READY_FLAG | bits);
    }
}

fn wait_for_total(part_id: u32) -> Item {
    var words: vec2<u32>;
    var flags = Word(0);
    while flags == 0 {
        words = vec2(0u);
        flags = READY_FLAG;
        for (var field = 0u; field < ITEM_BITS / FIELD_BITS; field++) {
            let word = atomicLoad(&part_status[(part_id + 1u) * STATUS_WORDS + field]);
            flags &= word;
            words[field * FIELD_BITS / 32u] |= u32(word & (READY_FLAG - 1)) << (field * FIELD_BITS % 32u);
        }
    }
    return convert_from_words(words);
}

// For each level in `start_level..end_level`, stores the total of the part's earlier siblings in `level_totals`.
fn reduce_siblings(first_part_id: u32, part: u32, start_level: u32, end_level: u32, thread_index: u32) {
    let level = thread_index / 16u;
    if (level >= start_level) & (level < end_level) {
        let digits = part >> (4u * level);
        var sibling = get_identity();
        if thread_index % 16u < digits % 16u {
            sibling = wait_for_total(
                first_part_id + ((digits - digits % 16u + thread_index % 16u + 1u) << (4u * level)) - 1u
            );
        }
        sibling_totals[thread_index] = sibling;
    }
    workgroupBarrier();
    if (thread_index >= start_level) & (thread_index < end_level) {
        var total = get_identity();
        for (var sibling = 0u; sibling < 15u; sibling++) {
            total = combine_items(total, sibling_totals[16u * thread_index + sibling]);
        }
        level_totals[thread_index] = total;
    }
    workgroupBarrier();
}

fn get_prefix(row: Index, part: Index, total: Item, thread_index: u32) -> Item {
    let first_part_id = u32(row * params.part_count);
    let completed_level_count = countTrailingZeros(~u32(part)) / 4u;
    // Publishing must not wait for the higher levels, or every part would wait for all earlier parts.
    if completed_level_count > 0u {
        reduce_siblings(first_part_id, u32(part), 0u, completed_level_count, thread_index);
    }
    if thread_index == 0u {
        var subtree_total = total;
        for (var level = 0u; level < completed_level_count; level++) {
            subtree_total = combine_items(level_totals[level], subtree_total);
        }
        publish_total(first_part_id + u32(part), subtree_total);
    }
    reduce_siblings(first_part_id, u32(part), completed_level_count, LEVEL_COUNT, thread_index);
    var prefix = level_totals[0];
    for (var level = 1u; level < LEVEL_COUNT; level++) {
        prefix = combine_items(level_totals[level], prefix);
    }
    return prefix;
}
