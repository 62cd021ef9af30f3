// A program as nvcc builds it. Usage: scale healthy|failing
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void scale(float *values)
{
    values[threadIdx.x] *= 2;
}

__global__ void wild_scale(float *values)
{
    values[(size_t)threadIdx.x << 36] *= 2;
}

static void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "scale: %s\n", cudaGetErrorString(status));
    exit(1);
}

int main(int count, char **words)
{
    float host[128] = {1}, *values;
    check(cudaMalloc(&values, sizeof host));
    check(cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice));
    if (count > 1 && strcmp(words[1], "failing") == 0)
        wild_scale<<<1, 128>>>(values);
    else
        scale<<<1, 128>>>(values);
    check(cudaGetLastError());
    check(cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost));
    printf("%g\n", host[0]);
}
