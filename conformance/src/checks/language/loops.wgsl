// Divergent loops, and long loops.

fn read_input(column: u32) -> u32 { return inputs[invocation][column]; }

fn find_small_input() -> u32 {
    for (var column = 0u; ; column++) {
        let x = read_input(column);
        if x < 3u { return 100u * column + x; }
    }
}

fn probe_loads_outlive_divergent_loops() {
    var column = 0u;
    var last: u32;
    loop {
        last = read_input(column);
        if last < 3u { break; }
        column++;
    }
    put(last);

    column = 0u;
    while inputs[invocation][column] >= 3u { column++; }
    put(inputs[invocation][column]);

    column = 0u;
    loop {
        continuing {
            last = read_input(column);
            column++;
            break if last < 3u;
        }
    }
    put(last);
    put(find_small_input());
}

fn probe_small_integers_from_a_loop() {
    var x = row[1];
    for (var i = 0u; i < row[0]; i++) { x += i; }
    put(u32((x << 1u) == 0u));
    put(u32((x & 0x7fffffffu) == 0u));
    put(u32(x * 2u > 0u));
    put(u32(bool(x + x)));
    put(min(x * 2u, 1u));
    put(100u / (x * 2u));
    put(countLeadingZeros(x * 2u));
    switch x * 2u {
        case 0u { put(0u); }
        default { put(1u); }
    }
}

fn probe_one_long_loop() {
    var x = 0u;
    for (var i = 0u; i < row[0]; i++) { x = x * 3u + i; }
    put(x);
}

fn probe_nested_loops() {
    var x = 0u;
    for (var i = 0u; i < row[0]; i += 100u) {
        for (var j = i; j < min(i + 100u, row[0]); j++) { x = x * 3u + j; }
    }
    put(x);
}

// Each remainder with this exponent difference is a loop of 25 iterations.
fn probe_loops_in_the_prelude() {
    var x = 0u;
    for (var i = 0u; i < row[0]; i += 25u) {
        x += u32(triga_fmod_f32(0x1p100f, f32(row[1] + i) * 0x1p-100f) * 0x1p100f);
    }
    put(x);
}
