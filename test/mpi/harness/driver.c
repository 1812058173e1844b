#include "driver.h"

#include "job.h"

static void* driver;
static int chosen_device;
static _Thread_local bool has_context;

void open_driver(void) { driver = dlopen("libcuda.so.1", RTLD_LAZY); }

void* find_entry(const char* name) {
    void* entry = driver ? dlsym(driver, name) : NULL;
    REQUIRE(entry, "there is no driver that has %s", name);
    return entry;
}

void require_success(int result, const char* call) {
    REQUIRE(result == 0, "%s returned %d", call, result);
}

bool is_simulated(void) { return driver && dlsym(driver, "mlc_sim_calls"); }

uint64_t calls_of(const char* entry) { return is_simulated() ? SIM(calls)(entry) : 0; }

int own_device(void) { return chosen_device; }

void choose_device(int device) {
    chosen_device = device;
    has_context = false;
}

void start_cuda(void) {
    if (has_context) return;
    CUDA(cudaSetDevice(chosen_device));
    CUDA(cudaFree(NULL));
    has_context = true;
}

void reset_device(void) {
    CUDA(cudaDeviceReset());
    has_context = false;
}

/* The flag is never freed, since that would wait for the stream. */
gate_t new_gate(void) {
    const gate_t gate = {(uint32_t*)allocate(PINNED, sizeof(uint32_t)).data};
    *gate.flag = 0;
    return gate;
}

gate_t close_gate(cudaStream_t stream) {
    enum { AT_LEAST = 0 };
    const gate_t gate = new_gate();
    CUDA(ENTRY(cuStreamWaitValue32)(stream, (CUdeviceptr)gate.flag, 1, AT_LEAST));
    return gate;
}

void open_gate(gate_t gate) { __atomic_store_n(gate.flag, 1, __ATOMIC_RELEASE); }
