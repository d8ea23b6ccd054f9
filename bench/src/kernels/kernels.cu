extern "C" __global__ void saxpy(const float* __restrict__ x, float* __restrict__ y, float factor, unsigned count) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) y[index] = factor * x[index] + y[index];
}

// `side` is a multiple of 32.
extern "C" __global__ void transpose_tiles(const float* __restrict__ x, float* __restrict__ y, unsigned side) {
    __shared__ float tile[32][33];
    unsigned left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (unsigned step = 0; step < 32; step += 8) {
        tile[threadIdx.y + step][threadIdx.x] = x[(top + threadIdx.y + step) * side + left + threadIdx.x];
    }
    __syncthreads();
    for (unsigned step = 0; step < 32; step += 8) {
        y[(left + threadIdx.y + step) * side + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y + step];
    }
}
