// Clears a flag if the check in any of up to 128 slots of the index log has failed.

struct Slots {
    // One bit for each slot from `first` on.
    bits: vec4<u32>,
    first: u32,
    // Whether an earlier launch has written the flag.
    continues: u32,
}

var<immediate> slots: Slots;
@group(0) @binding(0) var<storage> records: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> is_valid: u32;

@compute @workgroup_size(1)
fn main() {
    var flag = select(1u, is_valid, slots.continues == 1u);
    for (var word = 0u; word < 4u; word++) {
        for (var bits = slots.bits[word]; bits != 0u; bits &= bits - 1u) {
            if records[slots.first + 32u * word + firstTrailingBit(bits)].x != 0u {
                flag = 0u;
            }
        }
    }
    is_valid = flag;
}
