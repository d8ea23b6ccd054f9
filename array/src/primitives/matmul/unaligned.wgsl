// Buffer access for any alignment. Only the first `valid_count` elements of a quad are accessed.

@group(0) @binding(0) var<storage> left_operand: array<Element>;
@group(0) @binding(1) var<storage> right_operand: array<Element>;
@group(0) @binding(2) var<storage, read_write> out: array<Element>;

fn read_quad(is_right: bool, index: Index, valid_count: i32) -> Quad {
    var quad = Quad();
    if is_right {
        if valid_count > 0 { quad.x = right_operand[index]; }
        if valid_count > 1 { quad.y = right_operand[index + 1]; }
        if valid_count > 2 { quad.z = right_operand[index + 2]; }
        if valid_count > 3 { quad.w = right_operand[index + 3]; }
    } else {
        if valid_count > 0 { quad.x = left_operand[index]; }
        if valid_count > 1 { quad.y = left_operand[index + 1]; }
        if valid_count > 2 { quad.z = left_operand[index + 2]; }
        if valid_count > 3 { quad.w = left_operand[index + 3]; }
    }
    return quad;
}

fn write_quad(index: Index, valid_count: i32, quad: Quad) {
    if valid_count > 0 { out[index] = quad.x; }
    if valid_count > 1 { out[index + 1] = quad.y; }
    if valid_count > 2 { out[index + 2] = quad.z; }
    if valid_count > 3 { out[index + 3] = quad.w; }
}
