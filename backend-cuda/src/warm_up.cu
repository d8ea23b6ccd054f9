extern "C" __global__ void warm_up(float* values) {
    values[threadIdx.x] = sqrtf(values[threadIdx.x]);
}
