// Usage: kernel with|without sound|faulty
// Runs a kernel on several kinds of memory, with memlocus at work or idle, for NVIDIA's tools to
// watch. A faulty run ends by writing past a buffer, which gives them something to find.
#include <cuda_runtime.h>
#include <memlocus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (printf("failed: line %d: %s\n", __LINE__, #condition), exit(1)))

constexpr int kCount = 256;
constexpr size_t kBytes = kCount * sizeof(int);

__device__ int variable[kCount];

__global__ void fill(int* values, int factor) { values[threadIdx.x] = threadIdx.x * factor; }

static bool with_memlocus;

static void use(const char* name, void* buffer, mlc_kind_t kind) {
    int values[kCount];
    if (with_memlocus) {
        mlc_info_t info = {sizeof info};
        REQUIRE(mlc_query(buffer, kBytes, &info) == MLC_OK && info.kind == kind);
        REQUIRE(mlc_kind(values) == MLC_KIND_HOST);
    }
    fill<<<1, kCount>>>(static_cast<int*>(buffer), kind);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    REQUIRE(cudaMemcpy(values, buffer, kBytes, cudaMemcpyDefault) == cudaSuccess);
    long sum = 0;
    for (const int value : values) sum += value;
    printf("result: %s %ld\n", name, sum);
}

int main(int argc, char** argv) {
    REQUIRE(argc == 3);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    with_memlocus = strcmp(argv[1], "with") == 0;
    if (with_memlocus) REQUIRE(mlc_init() == MLC_OK);

    void *plain, *managed, *pinned, *pooled, *global;
    REQUIRE(cudaMalloc(&plain, kBytes) == cudaSuccess);
    REQUIRE(cudaMallocManaged(&managed, kBytes) == cudaSuccess);
    REQUIRE(cudaMallocHost(&pinned, kBytes) == cudaSuccess);
    REQUIRE(cudaMallocAsync(&pooled, kBytes, nullptr) == cudaSuccess);
    REQUIRE(cudaGetSymbolAddress(&global, variable) == cudaSuccess);
    use("plain", plain, MLC_KIND_DEVICE);
    use("managed", managed, MLC_KIND_MANAGED);
    use("pinned", pinned, MLC_KIND_PINNED);
    use("pooled", pooled, MLC_KIND_DEVICE);
    use("variable", global, MLC_KIND_DEVICE);
    REQUIRE(cudaFree(managed) == cudaSuccess && cudaFreeHost(pinned) == cudaSuccess);
    REQUIRE(cudaFreeAsync(pooled, nullptr) == cudaSuccess);

    if (with_memlocus) {
        mlc_state_t state = {sizeof state};
        REQUIRE(mlc_kind(managed) == MLC_KIND_HOST && mlc_state_get(&state) == MLC_OK);
        printf("mode %s: %s\n", state.mode, state.reason);
    }
    if (strcmp(argv[2], "faulty") == 0) {
        fill<<<1, kCount + 1>>>(static_cast<int*>(plain), 1);
        printf("result: overrun %d\n", cudaDeviceSynchronize());
    } else {
        REQUIRE(cudaFree(plain) == cudaSuccess && cudaDeviceReset() == cudaSuccess);
    }
    puts("result: done");
    return 0;
}
