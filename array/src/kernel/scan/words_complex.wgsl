const ITEM_BITS = 64u;

fn convert_to_words(item: Item) -> vec2<u32> { return vec2(bitcast<u32>(item.x), bitcast<u32>(item.y)); }
fn convert_from_words(words: vec2<u32>) -> Item { return Item(bitcast<f32>(words.x), bitcast<f32>(words.y)); }
