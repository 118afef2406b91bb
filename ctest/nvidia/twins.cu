// The CUDA side of twins.h, for Nsight Compute.
#define LOCAL __shared__
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
#define ITEM threadIdx.x

#define TWIN(name, ...) extern "C" __global__ void name(const float4 *in, float4 *out, unsigned rounds) { __VA_ARGS__ }
#include "twins.h"
#undef TWIN

int main() {
    float4 *in, *out;
    if (cudaMalloc(&in, TWIN_BYTES) || cudaMalloc(&out, TWIN_BYTES) || cudaMemset(in, 1, TWIN_BYTES))
        return 1;
#define TWIN(name, ...) \
    for (int launch = 0; launch < TWIN_LAUNCHES; launch++) \
        name<<<TWIN_GROUPS, TWIN_GROUP_SIZE>>>(in, out, TWIN_ROUNDS);
#include "twins.h"
    return cudaDeviceSynchronize() != cudaSuccess;
}
