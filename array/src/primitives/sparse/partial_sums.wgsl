// The terms of a later pass: the sums of the previous pass.

@group(0) @binding(2) var<storage> previous_sums: array<Element>;

fn load_term(entry: u32) -> Element {
    return previous_sums[entry];
}
