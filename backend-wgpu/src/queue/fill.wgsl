// Writes `pattern` to the words from index `start` on. Binding offsets are aligned, so `start` skips the leading words.

struct Fill { pattern: u32, start: u32 }

var<immediate> fill: Fill;
@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    for (var i = 0u; i < 16u; i++) {
        words[fill.start + (group.x * 16u + i) * 64u + lane] = fill.pattern;
    }
}
