/* Calls beside the program's own work on the GPU. A call that waits when it must not never ends. */
#include <pthread.h>
#include <unistd.h>

#include "../harness/actions.h"

static gate_t gate;
static pthread_t opener;

static cudaStream_t side_stream(void) {
    static cudaStream_t stream;
    if (!stream) CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void close_default_stream(void) { gate = close_gate(NULL); }

static void close_side_stream(void) { gate = close_gate(side_stream()); }

static void open_and_drain(void) {
    open_gate(gate);
    CUDA(cudaDeviceSynchronize());
}

/* A call that does not wait has this long to read the old data. */
static void* open_later(void* unused) {
    usleep(50 * 1000);
    open_gate(gate);
    return unused;
}

static void write_late(buffer_t out, int value) {
    close_default_stream();
    CUDA(cudaMemsetAsync(out.data, value, out.size, NULL));
    REQUIRE(pthread_create(&opener, NULL, open_later, NULL) == 0, "no thread");
}

static void await_opener(void) { pthread_join(opener, NULL); }

/* Each of these takes a list of actions. */

SCENARIO(after_default_stream) {
    run_actions(argument, (circumstance_t){.write = write_late, .end = await_opener});
}

SCENARIO(beside_default_stream) {
    run_actions(argument, (circumstance_t){.begin = close_default_stream, .end = open_and_drain});
}

SCENARIO(beside_kernel) {
    run_actions(argument, (circumstance_t){.begin = close_side_stream, .end = open_and_drain});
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

static void fill_gpu(void) {
    gate = new_gate();
    if (rank == 1 && is_simulated()) SIM(fill_gpu)(side_stream(), (const uint32_t*)gate.flag);
    if (rank == 1 && !is_simulated()) launch_spinning_kernel();
    MPI_Barrier(world);
}

SCENARIO(beside_full_gpu) {
    run_actions(argument, (circumstance_t){.begin = fill_gpu, .end = open_and_drain});
}

/* UCX passes host memory to and from a peer's GPU through a fragment on its own GPU. */
SCENARIO(host_beside_full_gpu) {
    const buffer_t buffer = allocate(rank == 1 ? HOST : ASYNC, LONG);
    for (int sender = 0; sender < 2; ++sender) {
        const uint32_t seed = new_seed();
        if (rank == sender) fill(buffer, seed);
        fill_gpu();
        MPI_Bcast(buffer.data, (int)buffer.size, MPI_BYTE, sender, world);
        open_and_drain();
        expect_pattern(buffer, seed);
    }
    release(buffer);
}

/* Rank 1 has a receive posted, and its default stream waits until it has made many tests. */
SCENARIO_FOR_KINDS(tests_never_block) {
    const size_t sizes[] = {SHORT, 512 * KIB};
    for (size_t at = 0; at < COUNT_OF(sizes); ++at) {
        const buffer_t buffer = allocate(kind, sizes[at]);
        const uint32_t seed = new_seed();
        MPI_Request request;
        MPI_Status status;
        int done = 0, index = 0;
        if (rank == 0) fill(buffer, seed);
        if (rank == 1) {
            MPI_Irecv(buffer.data, (int)buffer.size, MPI_BYTE, 0, 0, world, &request);
            close_default_stream();
        }
        MPI_Barrier(world);
        if (rank == 0) MPI_Isend(buffer.data, (int)buffer.size, MPI_BYTE, 1, 0, world, &request);
        for (int round = 0; rank == 1 && round < 50; ++round) {
            MPI_Request_get_status(request, &done, &status);
            MPI_Test(&request, &done, &status);
            MPI_Testall(1, &request, &done, &status);
            MPI_Testany(1, &request, &index, &done, &status);
            MPI_Testsome(1, &request, &done, &index, &status);
            usleep(500);
        }
        if (rank == 1) open_and_drain();
        MPI_Wait(&request, &status);
        expect_pattern(buffer, seed);
        release(buffer);
    }
}

/* The default stream waits for what the program does once a long MPI_Isend has returned. */
SCENARIO_FOR_KINDS(isend_returns) {
    const buffer_t buffer = allocate(kind, LONG);
    const uint32_t seed = new_seed();
    MPI_Request request;
    if (rank == 0) {
        fill(buffer, seed);
        close_default_stream();
        MPI_Isend(buffer.data, (int)LONG, MPI_BYTE, 1, 0, world, &request);
        open_and_drain();
    } else {
        MPI_Irecv(buffer.data, (int)LONG, MPI_BYTE, 0, 0, world, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_pattern(buffer, seed);
    release(buffer);
}

/* So does MPI_Start. The request is then used beside an idle stream, and beside a busy one again.
 */
SCENARIO_FOR_KINDS(start_returns) {
    const buffer_t buffer = allocate(kind, LONG);
    MPI_Request request;
    if (rank == 0) MPI_Send_init(buffer.data, (int)LONG, MPI_BYTE, 1, 0, world, &request);
    if (rank == 1) MPI_Recv_init(buffer.data, (int)LONG, MPI_BYTE, 0, 0, world, &request);
    for (int round = 0; round < 3; ++round) {
        const uint32_t seed = new_seed();
        const bool is_busy = rank == 0 && round != 1;
        if (rank == 0) fill(buffer, seed);
        if (is_busy) close_default_stream();
        MPI_Start(&request);
        if (is_busy) open_and_drain();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect_pattern(buffer, seed);
    }
    MPI_Request_free(&request);
    release(buffer);
}
