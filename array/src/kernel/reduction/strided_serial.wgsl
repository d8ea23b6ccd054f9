// Reduces `count` totals that are `stride` apart, in sequence. The one at `first` is always included.
fn reduce_strided_N(first: u32, stride: u32, count: u32) -> Total_N {
    var total = Total_N(totals_T[first]);
    for (var index = 1u; index < count; index++) {
        total = combine_N(total, Total_N(totals_T[first + index * stride]));
    }
    return total;
}
