extern "C" __global__ void add_index(float* values) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    values[index] += index;
}
