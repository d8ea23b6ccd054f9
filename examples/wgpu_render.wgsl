// Draws a square array of values from 0 to 1, one per pixel.

override side: u32;

@group(0) @binding(0) var<storage, read> values: array<f32>;

// One triangle that covers the screen.
@vertex
fn compute_vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4<f32> {
    return vec4(f32(index / 2u) * 4.0 - 1.0, f32(index % 2u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn shade_pixel(@builtin(position) pixel: vec4<f32>) -> @location(0) vec4<f32> {
    let value = values[u32(pixel.y) * side + u32(pixel.x)];
    return vec4(value, value * value, 0.5 - 0.3 * value, 1.0);
}
