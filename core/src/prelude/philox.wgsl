// Counter-based random bits.

fn triga_philox_round(state: vec4<u32>, key: vec2<u32>, round_index: u32) -> vec4<u32> {
    return vec4(
        triga_mul_high_u32(0xcd9e8d57u, state.z) ^ state.y ^ (key.x + round_index * 0x9e3779b9u),
        0xcd9e8d57u * state.z,
        triga_mul_high_u32(0xd2511f53u, state.x) ^ state.w ^ (key.y + round_index * 0xbb67ae85u),
        0xd2511f53u * state.x,
    );
}

// Philox 4x32-10. It is unrolled, because some drivers limit an invocation's loop iterations.
fn triga_philox(counter: vec4<u32>, key: vec2<u32>) -> vec4<u32> {
    let second = triga_philox_round(triga_philox_round(counter, key, 0u), key, 1u);
    let fourth = triga_philox_round(triga_philox_round(second, key, 2u), key, 3u);
    let sixth = triga_philox_round(triga_philox_round(fourth, key, 4u), key, 5u);
    let eighth = triga_philox_round(triga_philox_round(sixth, key, 6u), key, 7u);
    return triga_philox_round(triga_philox_round(eighth, key, 8u), key, 9u);
}

// The block that 2^sharing_bits consecutive indices share. `key` and `index` have their low word first.
fn triga_random_block(key: vec2<u32>, index: vec2<u32>, sharing_bits: u32, stream: u32) -> vec4<u32> {
    return triga_philox(vec4((index.x >> sharing_bits) | (index.y << (32u - sharing_bits)), index.y >> sharing_bits, stream, 0u), key);
}

// Two random words, which an even index shares with the next.
fn triga_random_pair_u32(key: vec2<u32>, index: vec2<u32>, stream: u32) -> vec2<u32> {
    let block = triga_random_block(key, index, 2u, stream);
    return select(block.xy, block.zw, (index.x & 2u) != 0u);
}

fn triga_random_pair_u64(key: vec2<u32>, index: vec2<u32>, stream: u32) -> vec2<u64> {
    let block = triga_random_block(key, index, 1u, stream);
    return vec2(u64(block.x) | (u64(block.y) << 32u), u64(block.z) | (u64(block.w) << 32u));
}
