/* Calls cudaMalloc through its import slot, and requires one event for each call. */
#include "integration/process/support.h"

int cudaMalloc(void** pointer, size_t size);
int cudaFree(void* pointer);

int main(void) {
    static struct tally tally;
    void* buffer = NULL;
    REQUIRE(mlc_init() == MLC_OK);
    count_events(&linked, &tally);
    REQUIRE(cudaMalloc(&buffer, 4096) == 0 && mlc_kind(buffer) == MLC_KIND_DEVICE);
    REQUIRE(cudaFree(buffer) == 0 && mlc_kind(buffer) == MLC_KIND_HOST);
    REQUIRE(tally.allocations == 1 && tally.frees == 1);
    print_state(&linked);
    return 0;
}
