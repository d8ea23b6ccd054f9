fn check_index_64(bits: u64, is_signed: bool, extent: Index, axis: u32, slot: u32) -> Index {
    let index = bits + select(0lu, u64(extent), is_signed & (i64(bits) < 0li));
    if index >= u64(extent) {
        report_index_error(slot, is_signed, u32(bits), u32(bits >> 32u), axis);
    }
    return Index(select(0lu, index, index < u64(extent)));
}
