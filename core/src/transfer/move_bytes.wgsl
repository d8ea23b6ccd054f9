// Writes `size` bytes at any offset, repeating the first `period` bytes of the source. Each invocation writes one word.

struct Params {
    source_offset: u32,
    target_offset: u32,
    size: u32,
    period: u32,
}

var<immediate> params: Params;
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let index = params.target_offset / 4u + id.x;
    if index * 4u >= params.target_offset + params.size {
        return;
    }
    var word = words[index];
    for (var byte = 0u; byte < 4u; byte++) {
        // For bytes before the start, `position` wraps around to more than `size`.
        let position = index * 4u + byte - params.target_offset;
        if position < params.size {
            let source_byte = params.source_offset + position % params.period;
            let value = (source[source_byte / 4u] >> (source_byte % 4u * 8u)) & 0xffu;
            word = (word & ~(0xffu << (byte * 8u))) | (value << (byte * 8u));
        }
    }
    words[index] = word;
}
