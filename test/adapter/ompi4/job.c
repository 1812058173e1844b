/* Usage: job [second-gpu] SCENARIO...
 *
 * Two ranks that know nothing of memlocus. Open MPI 4.1 finishes starting CUDA at the first GPU
 * buffer that it meets, so it matters which scenario comes first. */
#include <pthread.h>

#include "../../../contrib/bench/support/buffers.h"
#include "../../sim/control.h"

/* NULL on a real driver. */
#define SIM(control) MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_##control)

enum { TIME_LIMIT_SECONDS = 50, LOCATION_HOST_NUMA = 3 };

int rank;
static int device;

typedef struct {
    char* data;
    int size;
    int sender;
} message_t;

static void* pass(void* argument) {
    const message_t* message = argument;
    const int peer = 1 - rank;
    if (rank == message->sender) {
        MPI_Send(message->data, message->size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(message->data, message->size, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void* pass_on_a_new_thread(void* message) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, pass, message) == 0, "pthread_create");
    pthread_join(thread, NULL);
    return NULL;
}

static void transfer(message_t message, void* (*how)(void*)) {
    static uint32_t seed;
    seed += 0x9e3779b9; /* so that no word is what an earlier message left there */
    if (rank == message.sender) write_payload(message.data, (size_t)message.size, seed);
    how(&message);
    check_payload(message.data, (size_t)message.size, seed);
}

/* A short message and a long one, in each direction. */
static void exchange(char* data, void* (*how)(void*)) {
    for (int turn = 0; turn < 4; ++turn) {
        transfer((message_t){data, turn < 2 ? 8 : (int)CHUNK, turn % 2}, how);
    }
}

static uint64_t imported_bytes(void) { return SIM(imported_bytes) ? SIM(imported_bytes)() : 0; }

static void require_ipc_since(uint64_t before) {
    require(!SIM(imported_bytes) || imported_bytes() - before >= CHUNK,
            "a message did not go by IPC");
}

static void send_host_vmm_that_only_the_gpu_may_touch(void) {
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = {(CUmemLocationType)LOCATION_HOST_NUMA, 0}};
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    char* data = reserve(CHUNK);
    CUmemGenericAllocationHandle chunk = 0;
    CUDA(cuMemCreate(&chunk, CHUNK, &properties, 0));
    CUDA(cuMemMap((CUdeviceptr)data, CHUNK, 0, chunk, 0));
    CUDA(cuMemSetAccess((CUdeviceptr)data, CHUNK, &access, 1));
    exchange(data, pass);
    exchange(data, pass_on_a_new_thread);
}

static void send_pool_memory_from_a_thread_without_a_context(void) {
    char* data = allocate_buffer(ASYNC, CHUNK).data;
    CUDA(cudaStreamSynchronize(NULL));
    exchange(data, pass_on_a_new_thread);
}

/* The receiver still has the last buffer at that address mapped. */
static void send_from_a_reused_address(void) {
    const char* previous = NULL;
    int reused = 0;
    for (int life = 0; life < 4; ++life) {
        const buffer_t buffer = allocate_buffer(MALLOC, CHUNK);
        const uint64_t before = imported_bytes();
        exchange(buffer.data, pass);
        if (life != 0) require_ipc_since(before);
        MPI_Barrier(MPI_COMM_WORLD);
        reused |= buffer.data == previous;
        previous = buffer.data;
        free_buffer(buffer);
    }
    require(reused || !SIM(imported_bytes), "no address was used again");
}

/* A sender offers IPC without knowing what the receiver has. */
static void send_between_kinds(void) {
    char* plain = allocate_buffer(MALLOC, CHUNK).data;
    exchange(plain, pass); /* so that the ranks have agreed on IPC */
    for (kind_t kind = ASYNC; kind < KINDS; ++kind) {
        char* other = allocate_buffer(kind, CHUNK).data;
        CUDA(cudaDeviceSynchronize());
        exchange(rank == 0 ? plain : other, pass);
    }
    void* pinned = NULL;
    CUDA(cudaMallocHost(&pinned, CHUNK));
    exchange(rank == 0 ? plain : pinned, pass);
}

/* Short ones may take another transport than the rest, and be overtaken by them or overtake. */
static void send_a_stream_of_lengths(void) {
    enum { MESSAGES = 3000, MOST_WORDS = 2000 };
    static const int words[] = {0, 1, 2, 64, 65, 2, 1, MOST_WORDS, 1, 1, 300};
    static int data[MESSAGES][MOST_WORDS];
    static MPI_Request requests[MESSAGES];
    for (int at = 0; at < MESSAGES; ++at) {
        const int count = words[(size_t)at % (sizeof words / sizeof *words)];
        if (rank == 0) {
            for (int word = 0; word < count; ++word) data[at][word] = at + word;
            MPI_Isend(data[at], count, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[at]);
            continue;
        }
        MPI_Status status;
        int received = 0;
        MPI_Recv(data[0], MOST_WORDS, MPI_INT, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &received);
        require(received == count, "messages arrived out of order");
        for (int word = 0; word < count; ++word) require(data[0][word] == at + word, "wrong data");
    }
    if (rank == 0) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

/* Each rank sends from the GPU to itself, and then only host messages to its peer. */
static void send_after_host_messages(void) {
    char* data = allocate_buffer(MALLOC, 2 * CHUNK).data;
    MPI_Sendrecv(data, 8, MPI_BYTE, rank, 0, data + CHUNK, 8, MPI_BYTE, rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    for (int round = 0; round < 20; ++round) MPI_Barrier(MPI_COMM_WORLD);
    const uint64_t before = imported_bytes();
    transfer((message_t){data, (int)CHUNK, 0}, pass);
    if (rank == 1) require_ipc_since(before);
}

/* ob1's handler of short messages is told which transport has brought each. */
typedef void handler_t(void* transport, uint8_t tag, void* fragment, void* data);
static handler_t* match;
static void* last_transport;

static void note_transport(void* transport, uint8_t tag, void* fragment, void* data) {
    last_transport = transport;
    match(transport, tag, fragment, data);
}

static void name_the_transport(void) {
    enum { MATCH_TAG = 0x41 };
    struct {
        handler_t* handler;
        void* data;
    }* handlers = dlsym(RTLD_DEFAULT, "mca_btl_base_active_message_trigger");
    require(handlers != NULL, "Open MPI has no table of handlers");
    match = handlers[MATCH_TAG].handler;
    handlers[MATCH_TAG].handler = note_transport;
    for (int round = 0; round < 100; ++round) round_trip(&(double){0}, sizeof(double), 0);
    Dl_info symbol;
    require(dladdr(last_transport, &symbol) && symbol.dli_sname, "the transport has no name");
    if (rank == 0) printf("short host messages went by %s\n", strrchr(symbol.dli_sname, '_') + 1);
}

static void reset_after_messages(void) {
    exchange(allocate_buffer(MALLOC, CHUNK).data, pass);
    MPI_Barrier(MPI_COMM_WORLD);
    CUDA(cudaDeviceReset());
}

static void run(const char* name) {
    static const struct {
        const char* name;
        void (*run)(void);
    } scenarios[] = {
        {"host-vmm", send_host_vmm_that_only_the_gpu_may_touch},
        {"thread", send_pool_memory_from_a_thread_without_a_context},
        {"reuse", send_from_a_reused_address},
        {"mixed", send_between_kinds},
        {"stream", send_a_stream_of_lengths},
        {"agreed", send_after_host_messages},
        {"transport", name_the_transport},
        {"reset", reset_after_messages},
    };
    for (size_t at = 0; at < sizeof scenarios / sizeof *scenarios; ++at) {
        if (strcmp(name, scenarios[at].name) != 0) continue;
        scenarios[at].run();
        if (rank == 0) printf("delivered %s\n", name);
        return;
    }
    require(0, "there is no such scenario");
}

int main(int argc, char** argv) {
    int level = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(TIME_LIMIT_SECONDS);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    device = argc > 1 && strcmp(argv[1], "second-gpu") == 0;
    CUDA(cudaSetDevice(device));
    CUDA(cudaFree(NULL));
    for (int at = 1 + device; at < argc; ++at) run(argv[at]);

    const uint64_t errors = SIM(errors) ? SIM(errors)("cuEventDestroy_v2") : 0;
    MPI_Finalize();
    require(!SIM(errors) || SIM(errors)("cuEventDestroy_v2") == errors,
            "MPI_Finalize destroyed an event that had ended with its context");
    return 0;
}
