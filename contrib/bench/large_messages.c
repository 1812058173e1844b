/* Times a 16 MiB message between two ranks, from each kind of device memory. It knows
 * nothing of memlocus. Rank 0 prints a JSON object for each row, in microseconds.
 *
 *     large_messages GATE ROUNDS TRIPS GROUP...
 *
 * A group is a list of rows that take turns, such as "message/malloc,message/async".
 * It starts up, says "ready", and times nothing until it can lock the file GATE. */
#include <cuda_runtime.h>

#include "support/buffers.h"

enum { SIZE = 16 << 20, MOST_ROUNDS = 100, MOST_ROWS = 8, SEEDS = 1 << 16 };

typedef enum {
    MESSAGE, /* only the round trip */
    KEPT,    /* write the buffer, then the round trip */
    LOOP,    /* allocate, write, the round trip, free */
    MEASURES
} measure_t;
static const char* const measure_names[MEASURES] = {"message/", "kept/", "loop/"};

int rank;
static int trips;
static uint32_t seed;
static char* payloads; /* that of each seed starts one word after the last */

static void write_next_payload(buffer_t buffer, int leader) {
    seed = (seed + 1) % SEEDS;
    if (rank == leader) {
        CUDA(cudaMemcpyAsync(buffer.data, payloads + seed * sizeof seed, SIZE,
                             cudaMemcpyDeviceToDevice, stream_of(buffer.kind)));
    }
    CUDA(cudaStreamSynchronize(stream_of(buffer.kind)));
}

static double microseconds_one_way(measure_t measure, buffer_t buffer, int leader) {
    if (measure == MESSAGE) write_next_payload(buffer, leader);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (int trip = 1; trip <= trips; ++trip) {
        if (measure == LOOP) buffer = allocate_buffer(buffer.kind, SIZE);
        if (measure != MESSAGE) write_next_payload(buffer, leader);
        round_trip(buffer.data, SIZE, leader);
        if (trip == trips) {
            const double paused = now();
            MPI_Barrier(MPI_COMM_WORLD); /* the check would take the GPU from the last copy */
            check_payload(buffer.data, SIZE, seed);
            MPI_Barrier(MPI_COMM_WORLD);
            start += now() - paused;
        }
        if (measure == LOOP) free_buffer(buffer);
    }
    return 1e6 * (now() - start) / (2 * trips);
}

static measure_t measure_of(const char* row) {
    int measure = 0;
    while (measure < MEASURES && strstr(row, measure_names[measure]) != row) ++measure;
    require(measure < MEASURES, "a row begins with message/, kept/ or loop/");
    return (measure_t)measure;
}

static void time_group(char* group, int rounds) {
    struct {
        const char* name;
        buffer_t buffer;
        double times[MOST_ROUNDS];
    } rows[MOST_ROWS];
    int count = 0;
    for (const char* name = strtok(group, ","); name; name = strtok(NULL, ",")) {
        require(count < MOST_ROWS, "a group has too many rows");
        const kind_t kind = kind_named(name + strlen(measure_names[measure_of(name)]));
        rows[count].name = name;
        rows[count++].buffer =
            measure_of(name) == LOOP ? (buffer_t){.kind = kind} : allocate_buffer(kind, SIZE);
    }
    for (int round = 0; round < rounds; ++round) {
        for (int at = 0; at < count; ++at) {
            rows[at].times[round] =
                microseconds_one_way(measure_of(rows[at].name), rows[at].buffer, round % 2);
        }
    }
    for (int at = 0; rank == 0 && at < count; ++at) {
        printf("{\"%s\": %g}\n", rows[at].name, median(rows[at].times, rounds));
    }
    fflush(stdout);
}

int main(int argc, char** argv) {
    require(argc > 4, "usage: mpirun -n 2 large_messages GATE ROUNDS TRIPS GROUP...");
    const int rounds = (int)strtol(argv[2], NULL, 10);
    trips = (int)strtol(argv[3], NULL, 10);
    require(rounds > 0 && rounds <= MOST_ROUNDS && trips > 0, "ROUNDS or TRIPS is out of range");

    /* CUDA starts first, or Open MPI's ob1 would use IPC for no memory at all. */
    payloads = allocate_buffer(MALLOC, SIZE + SEEDS * sizeof seed).data;
    write_payload(payloads, SIZE + SEEDS * sizeof seed, 0);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    wait_for_turn(argv[1]);
    for (int at = 4; at < argc; ++at) time_group(argv[at], rounds);
    return MPI_Finalize();
}
