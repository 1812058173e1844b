/* Usage: ob1_job cuda|mpi|host SCENARIO...
 *
 * An MPI program that knows nothing of memlocus. The first word says what comes first: CUDA,
 * MPI_Init, or a host message as well. Rank 0 prints the path that each message took, and the job
 * fails if a byte is wrong. Link it with -rdynamic. */
#include "../../../contrib/bench/support/buffers.h"
#include "../../sim/control.h"

#define SIM(control) MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_##control)
#define WORLD MPI_COMM_WORLD
#define LONG (4 * MIB)

enum { SHORT = 8, TIME_LIMIT_SECONDS = 25 };

int rank;
static int device;
static int imports_fail;

/* smcuda calls this for each fragment that it fills. */
static int64_t fragments;
int opal_convertor_pack(void* convertor, void* vectors, uint32_t* count, size_t* size) {
    Dl_info caller;
    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "smcuda")) {
        ++fragments;
    }
    return MLC_SIM_FIND(RTLD_NEXT, opal_convertor_pack)(convertor, vectors, count, size);
}

static void start_cuda(void) {
    CUDA(cudaSetDevice(device));
    CUDA(cudaFree(NULL));
}

static int is_host(const char* kind) { return strcmp(kind, "host") == 0; }

static char* allocate(const char* kind, size_t size) {
    if (is_host(kind)) return calloc(1, size);
    start_cuda();
    char* data = allocate_buffer(kind_named(kind), size).data;
    CUDA(cudaStreamSynchronize(NULL));
    return data;
}

static int64_t imported_bytes(void) {
    return SIM(imported_bytes) ? (int64_t)SIM(imported_bytes)() : 0;
}

/* From rank 0 to rank 1. Returns how many fragments smcuda sent, and how much went by IPC. */
static void transfer(const char* kind, char* data, size_t size, int64_t counts[2]) {
    static uint32_t seed;
    seed += 0x9e3779b9;
    uint32_t* payload = make_payload(size, seed);
    if (rank == 0 && is_host(kind)) memcpy(data, payload, size);
    if (rank == 0 && !is_host(kind)) write_payload(data, size, seed);

    if (imports_fail) SIM(fail)("cuIpcOpenMemHandle_v2", 1, 1);
    const int64_t before[] = {fragments, imported_bytes()};
    if (rank == 0) MPI_Send(data, (int)size, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(data, (int)size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    counts[0] = fragments - before[0];
    counts[1] = imported_bytes() - before[1];

    if (rank == 1 && is_host(kind)) require(!memcmp(data, payload, size), "the data is wrong");
    if (rank == 1 && !is_host(kind)) check_payload(data, size, seed);
    free(payload);
    MPI_Allreduce(MPI_IN_PLACE, counts, 2, MPI_INT64_T, MPI_SUM, WORLD);
}

/* The first two may be staged while the ranks agree on IPC. */
static void report_path(const char* from, const char* to, size_t size) {
    const char* kind = rank == 0 ? from : rank == 1 ? to : "host";
    char* data = allocate(kind, size);
    int64_t counts[2];
    for (int round = 0; round < 3; ++round) transfer(kind, data, size, counts);
    if (rank != 0) return;
    printf("%s to %s, %s: ", from, to, size == SHORT ? "short" : "long");
    if (counts[0] != 0) {
        printf("%d smcuda fragments\n", (int)counts[0]);
    } else if (!SIM(imported_bytes)) {
        puts("IPC or sm");
    } else {
        puts(counts[1] == (int64_t)size ? "IPC" : "sm");
    }
}

static void send_host_memory(void) { report_path("host", "host", SHORT); }

static void send_gpu_memory(void) {
    report_path("malloc", "malloc", LONG);
    report_path("malloc", "malloc", SHORT);
}

static void send_pool_memory(void) { report_path("async", "async", LONG); }
static void send_to_a_pool(void) { report_path("malloc", "async", LONG); }
static void send_to_the_host(void) { report_path("malloc", "host", LONG); }
static void send_from_the_host(void) { report_path("host", "malloc", LONG); }

static void send_long_host_message(void) { report_path("host", "host", LONG); }

/* The receiver's halves are in the other order, so it declines IPC. */
static void send_to_a_datatype(void) {
    const int half = (int)LONG / 2;
    MPI_Datatype swapped = MPI_DATATYPE_NULL;
    MPI_Type_indexed(2, (int[]){half, half}, (int[]){half, 0}, MPI_BYTE, &swapped);
    MPI_Type_commit(&swapped);
    char* data = allocate("malloc", LONG);
    if (rank == 0) {
        write_payload(data, half, 1);
        write_payload(data + half, half, 2);
        MPI_Send(data, (int)LONG, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv(data, 1, swapped, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check_payload(data, half, 2);
        check_payload(data + half, half, 1);
    }
    MPI_Type_free(&swapped);
}

/* Neighbours in the sequence go by different transports. */
static void keep_order(void) {
    enum { MESSAGES = 100 };
    char* gpu = allocate("malloc", (size_t)MESSAGES * SHORT);
    uint32_t host[MESSAGES][2];
    MPI_Request requests[MESSAGES];
    for (uint32_t at = 0; at < MESSAGES; ++at) {
        char* data = at % 3 == 0 ? gpu + (size_t)at * SHORT : (char*)host[at];
        host[at][0] = at;
        host[at][1] = at + 1;
        if (rank == 0 && at % 3 == 0) write_payload(data, SHORT, at);
        if (rank == 0) MPI_Isend(data, SHORT, MPI_BYTE, 1, 0, WORLD, &requests[at]);
        if (rank == 1) MPI_Recv(host[0], SHORT, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) require(host[0][0] == at, "a message overtook another");
    }
    if (rank == 0) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

/* One-sided operations choose among the same transports. */
static void use_a_window(void) {
    char* exposed = allocate("host", LONG);
    uint32_t* payload = make_payload(LONG, 7);
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(exposed, LONG, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(payload, (int)LONG, MPI_BYTE, 1 - rank, 0, (int)LONG, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    require(!memcmp(exposed, payload, LONG), "the window holds wrong data");
    MPI_Win_free(&window);
    free(payload);
    free(exposed);
}

static void fail_imports(void) { imports_fail = 1; }
static void use_a_device_each(void) { device = rank; }

static void reset_device(void) {
    MPI_Barrier(WORLD);
    CUDA(cudaDeviceReset());
}

/* A bit for each device that has a context. */
static void report_contexts(void) {
    int (*get_state)(int, unsigned*, int*) = dlsym(RTLD_DEFAULT, "cuDevicePrimaryCtxGetState");
    int contexts = 0;
    for (int ordinal = 0; ordinal < 2; ++ordinal) {
        unsigned flags = 0;
        int active = 0;
        if (get_state(ordinal, &flags, &active) == 0 && active) contexts |= 1 << ordinal;
    }
    printf("rank %d has contexts %d\n", rank, contexts);
}

static const struct {
    const char* name;
    void (*run)(void);
} scenarios[] = {
    {"host", send_host_memory},
    {"gpu", send_gpu_memory},
    {"pool", send_pool_memory},
    {"to-pool", send_to_a_pool},
    {"to-host", send_to_the_host},
    {"from-host", send_from_the_host},
    {"device-each", use_a_device_each},
    {"reset", reset_device},
    {"long-host", send_long_host_message},
    {"datatype", send_to_a_datatype},
    {"order", keep_order},
    {"window", use_a_window},
    {"fail-imports", fail_imports},
    {"contexts", report_contexts},
};

static void run(const char* name) {
    for (size_t at = 0; at < sizeof scenarios / sizeof *scenarios; ++at) {
        if (strcmp(name, scenarios[at].name) != 0) continue;
        scenarios[at].run();
        return;
    }
    require(0, "there is no such scenario");
}

static uint64_t destroyed_handles(void) {
    return SIM(calls) ? SIM(calls)("cuEventDestroy_v2") + SIM(calls)("cuStreamDestroy_v2") : 0;
}

int main(int argc, char** argv) {
    require(argc > 2, "usage: ob1_job cuda|mpi|host SCENARIO...");
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(TIME_LIMIT_SECONDS);
    if (strcmp(argv[1], "cuda") == 0) start_cuda();
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    if (strcmp(argv[1], "host") == 0) MPI_Barrier(WORLD);
    for (int at = 2; at < argc; ++at) run(argv[at]);
    const uint64_t before = destroyed_handles();
    MPI_Finalize();
    printf("rank %d destroyed %d handles\n", rank, (int)(destroyed_handles() - before));
    return 0;
}
