// Records an index that is out of range in `slot` of the index log. Only the first for each slot is kept.
fn report_index_error(slot: u32, is_signed: bool, low: u32, high: u32, axis: u32) {
    if atomicExchange(&index_log[4u * slot], select(1u, 2u, is_signed)) == 0u {
        atomicStore(&index_log[4u * slot + 1u], low);
        atomicStore(&index_log[4u * slot + 2u], high);
        atomicStore(&index_log[4u * slot + 3u], axis);
    }
}
