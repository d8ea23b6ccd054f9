fn probe_subgroups_reduce_and_scan() {
    let x = row[0];
    let signed = i32(x) - 4;
    put(subgroupAdd(x));
    put(subgroupInclusiveAdd(x));
    put(subgroupExclusiveAdd(x));
    put(subgroupMul(x | 1u));
    put(subgroupInclusiveMul(x | 1u));
    put(subgroupExclusiveMul(x | 1u));
    put_signed(subgroupMin(signed));
    put_signed(subgroupMax(vec2(0, signed)).y);
    put(subgroupAnd(~(1u << (invocation % 7u))));
    put(subgroupOr(1u << (invocation % 7u)));
    put(subgroupXor(x));
    put(u32(subgroupAll(x > 0u)) + 2u * u32(subgroupAny(x == 7u)));
    put(u32(subgroupAdd(f32(x))));
    put(u32(subgroupExclusiveAdd(f32(x))));
    put_signed(i32(subgroupMax(f32(signed))));
}

fn probe_subgroups_exchange_values() {
    let x = row[0];
    let size = subgroupAdd(1u);
    let lane = invocation % size;
    put(subgroupBroadcast(x, 3));
    put(subgroupBroadcastFirst(x));
    put(subgroupShuffle(vec2(0u, x), row[1] % size).y);
    put(u32(subgroupShuffleXor(f32(x), 3u)));
    put(select(0u, subgroupShuffleUp(x, 2u), lane >= 2u));
    put(select(0u, subgroupShuffleDown(x, 1), lane + 1u < size));
    put(quadBroadcast(x, 2u));
    put(quadSwapX(x) + 10u * quadSwapY(x) + 100u * quadSwapDiagonal(x));
    put(subgroupBallot(x < 4u).x);
    subgroupBarrier();
}

fn count_unless(leave: bool) -> u32 {
    if leave { return 0u; }
    return subgroupAdd(1u);
}

fn probe_subgroups_follow_branches() {
    let x = row[0];
    if x < 3u { put(subgroupAdd(x)); } else { put(subgroupExclusiveAdd(x)); }
    // Lanes with different selectors need not stay together, even in one clause.
    switch u32(x == 1u || x == 2u) {
        case 1u: { put(subgroupBroadcastFirst(invocation)); }
        default: {
            if x == 5u {
                put(0u);
                break;
            }
            put(u32(subgroupInclusiveAdd(f32(x))));
        }
    }
    put(u32(x > 3u && subgroupElect()));
    put(count_unless(x == 4u));
    put(subgroupAdd(1u));
    if x == 6u { return; }
    put(u32(subgroupAdd(1.0)));
}

fn probe_subgroups_follow_loops() {
    var in_body = 0u;
    var in_continuing = 0u;
    var i = 0u;
    loop {
        if i == row[0] { break; }
        if i == row[1] { continue; }
        in_body += subgroupAdd(1u);
        continuing {
            in_continuing += subgroupAdd(1u);
            i++;
            break if i > row[2];
        }
    }
    put(in_body);
    put(in_continuing);
    put(subgroupAdd(1u));
}

fn sum_remaining_lanes() -> u32 {
    for (var round = 7u; ; round--) {
        let sum = subgroupAdd(row[0]);
        if round == row[0] { return sum; }
    }
}

fn probe_subgroup_results_outlive_loops() {
    var count: u32;
    var ballot: u32;
    for (var round = 7u; ; round--) {
        count = subgroupAdd(1u);
        ballot = subgroupBallot(true).x;
        if round == row[0] { break; }
    }
    put(count);
    put(ballot);
    put(sum_remaining_lanes());

    var first: u32;
    var round = 8u;
    loop {
        first = subgroupBroadcastFirst(row[0]);
        continuing {
            round--;
            break if round == row[0];
        }
    }
    put(first);
}
