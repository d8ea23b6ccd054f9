// Buffer access for a matmul whose quads are all aligned and complete. A quad with `valid_count` <= 0 is skipped.

@group(0) @binding(0) var<storage> left_operand: array<Quad>;
@group(0) @binding(1) var<storage> right_operand: array<Quad>;
@group(0) @binding(2) var<storage, read_write> out: array<Quad>;

fn read_quad(is_right: bool, index: Index, valid_count: i32) -> Quad {
    var quad = Quad();
    if valid_count > 0 {
        if is_right { quad = right_operand[index / 4]; } else { quad = left_operand[index / 4]; }
    }
    return quad;
}

fn write_quad(index: Index, valid_count: i32, quad: Quad) {
    if valid_count > 0 { out[index / 4] = quad; }
}
