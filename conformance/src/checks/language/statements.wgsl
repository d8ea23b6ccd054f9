fn probe_the_first_true_branch_is_taken() {
    let x = row[0];
    if x < 2u { put(10u); } else if x < 4u { put(20u); } else if x % 2u == 0u { put(30u); } else { put(40u); }
    if x > 5u {} else { put(50u); }
}

fn probe_switch_clauses_do_not_fall_through() {
    switch i32(row[0]) - 3 {
        case -3, 1: { put(1u); }
        case 2, default, 3: { put(2u); }
        case -2147483648, -1: {
            if row[1] < 4u { break; }
            put(3u);
        }
        case 0: {}
    }
    switch row[0] - 1u {
        case 0xffffffffu: { put(4u); }
        default: { put(5u); }
    }
}

fn probe_continue_runs_the_continuing_block() {
    var i = 0u;
    loop {
        let before = i;
        if i == row[0] { continue; }
        let shown = i * 10u;
        put(shown);
        continuing {
            i = before + 1u;
            break if before >= row[1];
        }
    }
    put(i);
}

fn probe_jumps_find_the_innermost_target() {
    for (var i = 0u; i < 3u; i++) {
        var j = 0u;
        while j < 4u {
            j++;
            switch row[i] + j {
                case 2u, 5u: { continue; }
                case 3u: { break; }
                case 9u: { return; }
                default: { put(100u); }
            }
            if j == row[3] { break; }
            put(10u * i + j);
        }
        if i == row[4] { continue; }
        put(i);
    }
}

fn find_first_multiple(factor: u32) -> u32 {
    var n = 10u;
    loop {
        if n % factor == 0u { return n; }
        n++;
    }
}

fn probe_a_function_may_end_in_a_loop() { put(find_first_multiple(row[0] + 1u)); }

fn put_and_test(x: u32) -> bool {
    put(x);
    return x < 4u;
}

fn probe_only_logical_operators_short_circuit() {
    put(u32(put_and_test(row[0]) && put_and_test(row[1])));
    put(u32(put_and_test(row[2]) || put_and_test(row[3])));
    put(u32(put_and_test(row[4]) & put_and_test(row[5])));
    put(select(u32(put_and_test(row[6])), u32(put_and_test(row[7])), row[0] < 4u));
}

fn double_in_place(x: ptr<function, u32>) -> u32 {
    *x *= 2u;
    return *x;
}

fn probe_expressions_are_evaluated_in_order() {
    var x = row[0];
    let early = x;
    put(x + 100u * double_in_place(&x) + 10000u * x);
    put(early);
    var cells = array(1u, 2u, 3u, 4u);
    var i = row[1] % 2u;
    let cell = &cells[i];
    let old = *cell;
    i += 2u;
    *cell = 50u;
    put(old);
    put(cells[0] + 100u * cells[1] + 10000u * cells[i]);
}

struct Mixed { flag: bool, pair: vec2<f32>, counts: array<i32, 3>, matrix: mat2x2<f32> }

var<private> untouched: Mixed;
var<private> seeded = array(vec2(1u, 2u), vec2(3u, 4u));

fn probe_variables_start_at_zero() {
    for (var i = 0u; i < 3u; i++) {
        var count: u32;
        var mixed: Mixed;
        put(count + u32(mixed.flag) + u32(mixed.pair.y) + u32(mixed.counts[row[0] % 3u]) + u32(mixed.matrix[1].x));
        count = row[1];
        mixed = Mixed(true, vec2(1.0), array(1, 2, 3), mat2x2(1.0, 2.0, 3.0, 4.0));
    }
    put(u32(untouched.flag) + u32(untouched.counts[row[0] % 3u]) + u32(Mixed().counts[row[1] % 3u]));
}

fn add_to_private(pair: ptr<private, vec2<u32>>, by: u32) { (*pair).y += by; }

fn probe_private_variables_belong_to_one_invocation() {
    add_to_private(&seeded[row[0] % 2u], invocation);
    put(seeded[0].y);
    put(seeded[1].y);
}

alias Counts = array<i32, 3>;

fn modify_copy(counts: array<i32, 3>) -> Counts {
    var copy = counts;
    copy[1] = -1;
    return copy;
}

fn swap(a: ptr<function, i32>, b: ptr<function, i32>) {
    let first = *a;
    *a = *b;
    *b = first;
}

fn probe_values_are_copied_and_pointers_are_not() {
    var mixed: Mixed;
    mixed.counts = array(i32(row[0]), i32(row[1]), i32(row[2]));
    let before = mixed;
    let returned = modify_copy(mixed.counts);
    var last = mixed.counts[2];
    swap(&mixed.counts[0], &last);
    swap(&last, &mixed.counts[2]);
    mixed.counts = array(mixed.counts[1], mixed.counts[0], mixed.counts[2]);
    for (var i = 0; i < 3; i++) {
        put_signed(before.counts[i]);
        put_signed(returned[i]);
        put_signed(mixed.counts[i]);
    }
}

fn add_to_column(column: ptr<function, vec2<f32>>, by: f32) { (*column).y += by; }

fn probe_a_column_can_be_passed_by_pointer() {
    var matrix = mat2x2(1.0, 2.0, 3.0, 4.0);
    add_to_column(&matrix[0], f32(row[1]));
    add_to_column(&matrix[row[0] % 2u], 10.0);
    put(u32(matrix[0].y));
    put(u32(matrix[1].y));
}

const PRIMES = array(2u, 3u, 5u, 7u);
const CORNERS = array(vec3(1, 2, 3), vec3(vec2(4), 6));
const SAMPLE = Mixed(true, vec2<f32>(), array(7, 8, 9), mat2x2(1.0, 2.0, 3.0, 4.0));

fn probe_constants_can_be_indexed() {
    put(PRIMES[row[0] % 4u]);
    put_signed(CORNERS[row[1] % 2u][row[2] % 3u]);
    put_signed(SAMPLE.counts[row[3] % 3u]);
    put_float(SAMPLE.matrix[row[4] % 2u][row[5] % 2u]);
}

fn probe_local_indices_out_of_range_are_harmless() {
    let i = i32(row[0]) - 2;
    var grid = array(array(1u, 2u, 3u), array(4u, 5u, 6u));
    var vector = vec3(7u, 8u, 9u);
    let value = vector;
    put(grid[0][i]);
    put(vector[i]);
    put(value[i]);
    put(PRIMES[i]);
    grid[0][i] = 100u;
    grid[i][0] += 1000u;
    vector[i] = 100u;
    put(grid[0][0] + grid[0][1] + grid[0][2]);
    put(grid[1][0] + grid[1][1] + grid[1][2]);
    put(vector.x + vector.y + vector.z);
}

fn probe_vectors_work_by_component() {
    let v = vec4(row[0], vec2(row[1], row[2]), row[3]);
    var w = v.wzyx * 3u + vec4(row[4]);
    w.y = w[row[5] % 4u];
    w = select(w, w << v, v > vec4(3u));
    w /= v.xxzz;
    for (var i = 0u; i < 4u; i++) { put(w[i]); }
    put(dot(v, w));
    put(u32(all(v.xyz != vec3(0u))) + 2u * u32(any(!(v < vec4(7u)))));
    put_signed(dot(-vec2<i32>(v.xy), vec2<i32>(vec2<bool>(v.zw))));
}

struct double { int: u32, kernel: u32, x: u32 }

fn printf(float: u32, INFINITY: u32) -> double { return double(float, INFINITY, 1u); }

fn probe_names_from_c_are_only_names() {
    let threadIdx = printf(row[0], row[1]);
    var M_PI_2 = threadIdx.int;
    var 数 = threadIdx.kernel;
    var 值 = 3u;
    let local = 数;
    {
        let local = local + 值;
        let wgsl_min_u32 = local;
        M_PI_2 += wgsl_min_u32;
    }
    let block = 5u;
    let linux = block;
    put(M_PI_2 * local + linux + threadIdx.x);
}

fn probe_literals_keep_their_bits() {
    let x = i32(row[0]);
    put_signed(max(x - 2147483647 - 1, -2147483648) / 2);
    put_signed(x - -1);
    put(row[0] ^ 0xffffffffu);
    put_float(array(0.1f, 3.4028235e38f, 1.17549435e-38f, -16777216.0f, 1e21f, 0x1.fffffep-1f)[row[0] % 6u]);
}

fn probe_bits_pack_and_unpack() {
    let bytes = vec4(row[0], row[1], row[2], row[3]) * 50u;
    let signed = vec4<i32>(bytes) - 170;
    let word = pack4xU8(bytes);
    put(word);
    put(pack4xI8(signed));
    put(pack4xU8Clamp(bytes));
    put(pack4xI8Clamp(signed));
    put(dot(unpack4xU8(word), vec4(1u, 2u, 3u, 4u)));
    put_signed(dot(unpack4xI8(word), vec4(1, 2, 3, 4)));
    put(dot4U8Packed(word, 0xff020304u));
    put_signed(dot4I8Packed(word, 0xff020304u));
}

fn probe_floats_pack_and_unpack() {
    let x = (vec4<f32>(vec4(row[0], row[1], row[2], row[3])) - 3.0) * 0.375;
    put(pack4x8snorm(x));
    put(pack4x8unorm(x));
    put(pack2x16snorm(x.xy));
    put(pack2x16unorm(x.zw));
    put(pack2x16float(x.xw));
    let word = 0x80003c80u + row[4] * 0x00112233u;
    put_signed(i32(round(dot(unpack4x8snorm(word), vec4(127.0, 254.0, 381.0, 508.0)))));
    put_signed(i32(round(dot(unpack4x8unorm(word), vec4(255.0, 510.0, 765.0, 1020.0)))));
    put_signed(i32(round(dot(unpack2x16snorm(word), vec2(32767.0, 65534.0)))));
    put_signed(i32(round(dot(unpack2x16unorm(word), vec2(65535.0, 131070.0)))));
    let halves = unpack2x16float(0xc0003c00u + row[4] * 0x00110033u);
    put_float(halves.x);
    put_float(halves.y);
    put_float(quantizeToF16(f32(row[5]) + 1.0001));
}

fn probe_floats_saturate_into_integers() {
    let x = bitcast<f32>(row[0]);
    put_signed(i32(x));
    put(u32(x));
    put(u32(bool(x)));
    put_float(f32(row[1]));
    put_float(f32(bitcast<i32>(row[1])));
}

fn probe_arithmetic_is_not_contracted_or_reordered() {
    let x = bitcast<vec4<f32>>(vec4(row[0], row[1], row[2], row[3]));
    put_float(x.x * x.y + x.z);
    put_float((x.x + x.w) - x.w);
}

fn probe_fma_rounds_once() {
    put_float(fma(bitcast<f32>(row[0]), bitcast<f32>(row[1]), bitcast<f32>(row[2])));
}
