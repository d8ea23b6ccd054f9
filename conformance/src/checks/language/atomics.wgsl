// Every atomic function on the type `T`, in both address spaces.

@group(0) @binding(0) var<storage> operands: array<T>;
@group(0) @binding(1) var<storage, read_write> cells: array<atomic<T>>;
@group(0) @binding(2) var<storage, read_write> tickets: array<T>;
var<workgroup> local: array<atomic<T>, 8>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let x = operands[id.x];
    if lane == 0u {
        atomicStore(&local[2], x);
        atomicStore(&local[3], x);
        atomicStore(&local[4], ~T(0));
    }
    workgroupBarrier();
    atomicAdd(&local[0], x);
    atomicSub(&local[1], x);
    atomicMin(&local[2], x);
    atomicMax(&local[3], x);
    atomicAnd(&local[4], x | T(0x0f0f));
    atomicOr(&local[5], x & T(0x0ff0));
    atomicXor(&local[6], x);
    loop {
        let seen = atomicLoad(&local[7]);
        let attempt = atomicCompareExchangeWeak(&local[7], seen, seen + x);
        if attempt.exchanged && attempt.old_value == seen { break; }
    }
    workgroupBarrier();

    if lane == 0u {
        atomicAdd(&cells[0], atomicLoad(&local[0]));
        atomicSub(&cells[1], atomicLoad(&local[1]));
        atomicMin(&cells[2], atomicLoad(&local[2]));
        atomicMax(&cells[3], atomicLoad(&local[3]));
        atomicAnd(&cells[4], atomicLoad(&local[4]));
        atomicOr(&cells[5], atomicLoad(&local[5]));
        atomicXor(&cells[6], atomicLoad(&local[6]));
        let sum = atomicExchange(&local[7], T(0));
        loop {
            let seen = atomicLoad(&cells[7]);
            if atomicCompareExchangeWeak(&cells[7], seen, seen + sum).exchanged { break; }
        }
    }
    tickets[id.x] = atomicExchange(&cells[8], T(id.x + 1u));
}
