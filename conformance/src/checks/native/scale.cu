extern "C" __global__ void scale(float* out, const float* in, unsigned char skip, float factor, unsigned long long count) {
    unsigned long long index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) out[index] = factor * in[index + skip];
}
