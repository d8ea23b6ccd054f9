requires unrestricted_pointer_parameters;

struct Scratch { count: atomic<u32>, rows: array<array<vec3<f32>, 7>, 11>, flag: bool }
struct Marks { first: bool, count: u32, pair: vec2<bool>, more: array<bool, 2> }

var<workgroup> flags: array<bool, 64>;
var<workgroup> marks: array<Marks, 64>;
var<workgroup> scratch: Scratch;
var<workgroup> ring: array<u32, 64>;
var<workgroup> other_ring: array<u32, 64>;
var<workgroup> quads: array<vec4<u32>, 16>;
var<workgroup> counters: array<atomic<u32>, 4>;
var<workgroup> limit: u32;

fn probe_workgroup_memory_starts_at_zero() {
    let lane = invocation % 64u;
    put(ring[lane] + limit + atomicLoad(&scratch.count) + u32(scratch.flag));
    put_float(scratch.rows[lane % 11u][lane % 7u].z + scratch.rows[10][6].x);
    workgroupBarrier();
    // Values that the next workgroup to use this memory must not read.
    ring[lane] = 1u;
    atomicStore(&scratch.count, 1u);
    scratch.rows[lane % 11u][lane % 7u] = vec3(1.0);
}

fn probe_barriers_order_workgroup_memory() {
    let lane = invocation % 64u;
    ring[lane] = row[0];
    if lane == 0u { limit = 64u; }
    let end = workgroupUniformLoad(&limit);
    for (var distance = 1u; distance < end; distance *= 2u) {
        // Out of range for the first lanes, which then add zero.
        let before = ring[lane - distance];
        workgroupBarrier();
        ring[lane] += before;
        workgroupBarrier();
    }
    put(ring[lane]);
}

fn probe_barriers_order_storage() {
    let neighbour = (invocation ^ 63u) * selection.width;
    put(row[0]);
    storageBarrier();
    put(outputs[neighbour]);
}

fn probe_workgroup_memory_holds_flags() {
    let lane = invocation % 64u;
    flags[lane] = row[0] < 4u;
    marks[lane] = Marks(row[1] < 50u, row[1], vec2(true, false), array(false, row[3] < 50u));
    marks[lane].pair.y = row[2] < 50u;
    workgroupBarrier();
    var any_set = false;
    for (var i = 0u; i < 64u; i++) { any_set = any_set | flags[i]; }
    let other = marks[lane ^ 63u];
    put(u32(any_set));
    put(u32(other.first));
    put(u32(all(other.pair)));
    put(u32(other.more[1]));
    put(u32(marks[lane ^ 63u].pair[1]));
    put(u32(workgroupUniformLoad(&marks[1].pair).y));
    put(u32(workgroupUniformLoad(&marks[1]).more[1]));
    put(other.count);
}

fn probe_components_are_written_independently() {
    let lane = invocation % 64u;
    quads[lane / 4u][lane % 4u] = row[0];
    workgroupBarrier();
    put(dot(quads[lane / 4u], vec4(1u, 10u, 100u, 1000u)));
}

fn store_and_synchronize(x: u32, cells: ptr<workgroup, array<u32, 64>>) {
    (*cells)[invocation % 64u] = x;
    workgroupBarrier();
}

fn exchange(cells: ptr<workgroup, array<u32, 64>>, x: u32, mask: u32) -> u32 {
    store_and_synchronize(x, cells);
    return (*cells)[(invocation % 64u) ^ mask];
}

fn add_length_to_second(table: ptr<storage, array<array<u32, 8>>>, index: u32) -> u32 {
    return (*table)[index][1] + arrayLength(table);
}

fn probe_buffers_and_workgroup_memory_are_passed_by_pointer() {
    put(exchange(&ring, row[0], 1u));
    put(exchange(&other_ring, row[1], 2u));
    put(add_length_to_second(&inputs, invocation));
}

fn probe_an_atomic_out_of_range_holds_zero() {
    let missing = &counters[4u + invocation];
    put(atomicAdd(missing, 7u));
    put(atomicLoad(missing));
    let outcome = atomicCompareExchangeWeak(missing, row[0], 9u);
    put(outcome.old_value);
    put(u32(outcome.exchanged));
}
