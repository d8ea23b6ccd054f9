const ITEM_BITS = 32u;

fn convert_to_words(item: Item) -> vec2<u32> { return vec2(bitcast<u32>(item), 0u); }
fn convert_from_words(words: vec2<u32>) -> Item { return bitcast<Item>(words.x); }
