alias Item = Stored;

fn pack_item(element: Element, is_head: bool) -> Item { return Stored(element); }
fn unpack_item(item: Item) -> Element { return Element(item); }
fn combine_items(a: Item, b: Item) -> Item { return Stored(combine_elements(Element(a), Element(b))); }
