// The reduction of a range of items from its last segment head on, and whether the range has a head.
struct Item {
    value: Stored,
    has_head: u32,
}

fn pack_item(element: Element, is_head: bool) -> Item { return Item(Stored(element), u32(is_head)); }
fn unpack_item(item: Item) -> Element { return Element(item.value); }

fn combine_items(a: Item, b: Item) -> Item {
    let combined = Stored(combine_elements(unpack_item(a), unpack_item(b)));
    return Item(select(combined, b.value, b.has_head != 0u), a.has_head | b.has_head);
}
