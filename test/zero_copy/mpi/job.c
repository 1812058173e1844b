/* Usage: job ipc|staged|any SCENARIO[:KIND]...
 *
 * The first word is the path that each message must take. */
#include "job.h"

#include <cuda_runtime.h>

enum { TIME_LIMIT_SECONDS = 50 };

static const struct {
    const char* name;
    void (*run)(kind_t);
} scenarios[] = {
    {"send", send_and_reuse},
    {"trim", trim_between_messages},
    {"grow", grow_reservation},
    {"remap", remap_chunks},
    {"replace", replace_reservation},
    {"many", free_many_at_once},
    {"larger", free_each_before_a_larger},
    {"most", reallocate_most_of_the_device},
    {"long-kernel", free_beside_a_long_kernel},
    {"random", act_at_random},
    {"starve-sender", starve_sender},
    {"starve-receiver", starve_receiver},
    {"fork", fork_children},
    {"reset", reset_device},
    {"stop-receiver", stop_receiver},
    {"stop-sender", stop_sender},
    {"outlive", outlive_peer},
    {"count", count_threads_and_sockets},
};

int rank, ranks;
static const char* expected_path = "any";

void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

typedef struct {
    int64_t imported, staged;
} copied_t;

static copied_t bytes_copied(void) {
    if (!SIM(imported_bytes)) return (copied_t){0, 0};
    return (copied_t){(int64_t)SIM(imported_bytes)(), (int64_t)SIM(staged_bytes)()};
}

static void check_path(copied_t before, copied_t after, int64_t size) {
    copied_t all = {after.imported - before.imported, after.staged - before.staged};
    MPI_Allreduce(MPI_IN_PLACE, &all, 2, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (!SIM(imported_bytes) || strcmp(expected_path, "any") == 0) return;
    if (strcmp(expected_path, "ipc") == 0) {
        require(all.imported >= size && all.staged == 0, "a message did not go by IPC");
    } else {
        require(all.staged >= size, "a message was not staged");
    }
}

void transfer(char* data, size_t size, int sender, int receiver) {
    static uint32_t seed;
    seed += 0x9e3779b9; /* so that no word is what an earlier message left there */
    if (rank == sender) write_payload(data, size, seed);
    if (rank == receiver) CUDA(cudaStreamSynchronize(cudaStreamPerThread));
    if (rank == receiver) CUDA(cudaStreamSynchronize(NULL));

    const copied_t before = bytes_copied();
    MPI_Comm world = MPI_COMM_WORLD;
    if (rank == sender) MPI_Send(data, (int)size, MPI_BYTE, receiver, 0, world);
    if (rank == receiver) MPI_Recv(data, (int)size, MPI_BYTE, sender, 0, world, MPI_STATUS_IGNORE);
    const copied_t after = bytes_copied();

    if (rank == receiver) check_payload(data, size, seed);
    check_path(before, after, (int64_t)size);
}

void transfer_both_ways(char* data, size_t size) {
    transfer(data, size, 0, 1);
    transfer(data, size, 1, 0);
}

/* Open MPI stages its first messages while the ranks agree on IPC. */
static void warm_up(void) {
    char* data = allocate_buffer(MALLOC, MESSAGE).data;
    for (int round = 0; round < 2; ++round) transfer_both_ways(data, MESSAGE);
}

static void run(char* word) {
    if (rank == 0) printf("begins %s\n", word);
    char* kind = strchr(word, ':');
    if (kind) *kind++ = '\0';
    for (size_t at = 0; at < sizeof scenarios / sizeof *scenarios; ++at) {
        if (strcmp(word, scenarios[at].name) != 0) continue;
        scenarios[at].run(kind ? kind_named(kind) : VMM);
        return;
    }
    require(0, "there is no such scenario");
}

int main(int argc, char** argv) {
    require(argc > 2, "usage: job ipc|staged|any SCENARIO[:KIND]...");
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(TIME_LIMIT_SECONDS);
    CUDA(cudaFree(NULL)); /* CUDA starts first, or Open MPI's ob1 would use no IPC at all */
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    warm_up();

    expected_path = argv[1];
    for (int at = 2; at < argc; ++at) run(argv[at]);
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (!finalized) MPI_Finalize();
    if (rank == 0) puts("all delivered");
    return 0;
}
