fn check_index_32(bits: u32, is_signed: bool, extent: Index, axis: u32, slot: u32) -> Index {
    let is_negative = is_signed & (i32(bits) < 0);
    let index = bits + select(0u, extent, is_negative);
    if index >= extent {
        report_index_error(slot, is_signed, bits, select(0u, 0xffffffffu, is_negative), axis);
    }
    return select(0u, index, index < extent);
}
