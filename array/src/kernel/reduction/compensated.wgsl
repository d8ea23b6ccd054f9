// A float sum, and the total of the rounding errors in it.
struct Compensated_N {
    sum: Total_N,
    error: Total_N,
}

// The error is not fed back into the sum, so infinities and NaN need no test inside a loop.
fn add_compensated_N(total: Compensated_N, term: Total_N) -> Compensated_N {
    let sum = total.sum + term;
    return Compensated_N(sum, total.error + ((sum - total.sum) - term));
}

fn round_compensated_N(total: Compensated_N) -> Total_N {
    let error = total.error;
    return select(total.sum, total.sum - error, IS_ERROR_FINITE);
}
