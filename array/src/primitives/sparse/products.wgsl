// The terms of the first pass: each matrix entry times the vector element at the entry's column.

@group(0) @binding(2) var<storage> values: array<Element>;
@group(0) @binding(3) var<storage> columns: array<u32>;
@group(0) @binding(4) var<storage> vector: array<Element>;

fn load_term(entry: u32) -> Element {
    // `columns` was validated, but if it is borrowed, its owner may have changed it since.
    return multiply(values[entry], vector[min(columns[entry], params.last_column)]);
}
