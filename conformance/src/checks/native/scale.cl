kernel void scale(global float* out, global const float* in, uchar skip, float factor, ulong count) {
    size_t index = get_global_id(0);
    if (index < count) out[index] = factor * in[index + skip];
}
