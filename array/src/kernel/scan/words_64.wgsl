const ITEM_BITS = 64u;

fn convert_to_words(item: Item) -> vec2<u32> { return vec2(u32(bitcast<u64>(item)), u32(bitcast<u64>(item) >> 32u)); }
fn convert_from_words(words: vec2<u32>) -> Item { return bitcast<Item>(u64(words.x) | (u64(words.y) << 32u)); }
