@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(1)
fn main() {
    let inf = input[1];
    let nan = input[3];
    let next = input[4];
    let square = next * next;
    out[0] = (input[0] + 16777216.0) - 16777216.0;
    out[1] = inf - inf;
    out[2] = inf * 0.0;
    out[3] = input[2] + 0.0;
    out[4] = f32(nan != nan);
    out[5] = next * next - square;
    out[6] = f32(!(nan < inf));
}
