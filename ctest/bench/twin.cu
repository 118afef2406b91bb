// The CUDA twin of the `arithmetic` kernel, for Nsight Compute. It prints nanoseconds a launch.
#include <chrono>
#include <cstdio>

__global__ void arithmetic(float *out, unsigned rounds) {
    float x = blockIdx.x * blockDim.x + threadIdx.x;
    for (unsigned i = 0; i < rounds; i++)
        x = x * 0.99f + 1.0f;
    if (x == 3.3f)
        out[0] = x;
}

int main() {
    const int launches = 100;
    float *out;
    if (cudaMalloc(&out, 4096) != cudaSuccess)
        return 1;
    arithmetic<<<7128, 256>>>(out, 1024);
    cudaDeviceSynchronize();
    auto start = std::chrono::steady_clock::now();
    for (int launch = 0; launch < launches; launch++)
        arithmetic<<<7128, 256>>>(out, 1024);
    cudaError_t status = cudaDeviceSynchronize();
    std::printf("%.0f\n", std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / launches);
    return status != cudaSuccess;
}
