#include "work.h"

#include <unistd.h>

#include "job.h"

static gate_t gate;

cudaStream_t side_stream(void) {
    static cudaStream_t stream;
    if (!stream) CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void close_default_stream(void) { gate = close_gate(NULL); }

void close_side_stream(void) { gate = close_gate(side_stream()); }

void let_work_go(void) { open_gate(gate); }

void open_and_drain(void) {
    let_work_go();
    CUDA(cudaDeviceSynchronize());
}

static const char spin_until_set[] =
    ".version 6.3\n.target sm_50\n.address_size 64\n"
    ".visible .entry spin(.param .u64 word) {\n"
    "  .reg .u64 address; .reg .u32 value; .reg .pred is_zero, is_first;\n"
    "  ld.param.u64 address, [word];\n"
    "  mov.u32 value, %tid.x;\n"
    "  setp.eq.u32 is_first, value, 0;\n"
    "  @!is_first bra done;\n"
    "again:\n"
    "  ld.volatile.u32 value, [address];\n"
    "  setp.eq.u32 is_zero, value, 0;\n"
    "  @is_zero bra again;\n"
    "done:\n"
    "  bar.sync 0;\n"
    "  ret;\n"
    "}\n";

static unsigned device_attribute(int attribute) {
    int value = 0;
    CUDA(ENTRY_TAKING(cuDeviceGetAttribute, int*, int, int)(&value, attribute, own_device()));
    return (unsigned)value;
}

/* One wave, which takes every thread of every multiprocessor. */
static void launch_spinning_kernel(void) {
    enum { MULTIPROCESSORS = 16, THREADS_OF_EACH = 39, THREADS = 512 };
    static void *module, *kernel;
    if (!module) {
        CUDA(ENTRY_TAKING(cuModuleLoadData, void**, const char*)(&module, spin_until_set));
        CUDA(
            ENTRY_TAKING(cuModuleGetFunction, void**, void*, const char*)(&kernel, module, "spin"));
    }
    const unsigned blocks =
        device_attribute(MULTIPROCESSORS) * (device_attribute(THREADS_OF_EACH) / THREADS);
    void* parameters[] = {&gate.flag};
    CUDA(ENTRY_TAKING(cuLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned,
                      unsigned, unsigned, void*, void**, void**)(
        kernel, blocks, 1, 1, THREADS, 1, 1, 0, side_stream(), parameters, NULL));
    usleep(2000); /* for it to start */
}

void fill_gpu(void) {
    gate = new_gate();
    if (rank == 1 && is_simulated()) SIM(fill_gpu)(side_stream(), (const uint32_t*)gate.flag);
    if (rank == 1 && !is_simulated()) launch_spinning_kernel();
    MPI_Barrier(world);
}
