@group(0) @binding(0) var<storage> input: array<i64>;
@group(0) @binding(1) var<storage, read_write> out: array<array<i64, 8>>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) {
    let x = input[u64(id.x)];
    out[id.x] = array(
        countOneBits(x),
        countLeadingZeros(vec2(x)).y,
        countTrailingZeros(x),
        firstLeadingBit(x),
        firstTrailingBit(x),
        reverseBits(x),
        extractBits(vec3(x), 28u, 16u).z,
        insertBits(x, 0x7abcli, 28u, 12u),
    );
}
