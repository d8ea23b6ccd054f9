// Vectors of `T`, which is not 4 bytes wide, in every address space. The comments give offsets, in units of `T`.

struct Record {
    first: T,                   // 0
    pair: vec2<T>,              // 2
    triple: vec3<T>,            // 4
    after: T,                   // 7
    triples: array<vec3<T>, 2>, // 8, 12
    quad: vec4<T>,              // 16, and 20 in all
}

// `params` is declared along with `T`.
struct Params { index: u32, step: T, last: u32 }

@group(0) @binding(0) var<storage, read_write> records: array<Record>;
var<workgroup> quads: array<vec4<T>, 2>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) i: u32) {
    var record = records[i];
    quads[i] = record.quad + params.step;
    workgroupBarrier();
    record.first = record.pair.y + record.triple[params.index] + record.after + record.triples[1].x + T(params.last);
    record.quad = quads[1u - i];
    records[i] = record;
}
