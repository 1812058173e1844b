/* Times MPI between two ranks. It knows nothing of memlocus. Rank 0 prints a JSON object for each
 * row.
 *
 *     messages start STARTED
 *     messages GATE FIRST BURSTS MILLISECONDS ROW...
 *
 * The first form gives the milliseconds from STARTED, the wall-clock time just before exec, to the
 * end of MPI_Init. The second starts up, says "ready", and times nothing until it can lock the file
 * GATE. It gives the microseconds of each row, in the best of BURSTS bursts of MILLISECONDS.
 *
 * FIRST is what the program does first: cuda, mpi or host-message; with no-cuda it never uses CUDA.
 * A row is allreduce or latency, for 8 bytes of host memory, or KIND/BYTES, for a GPU message. */
#include <cuda_runtime.h>
#include <math.h>

#include "support/buffers.h"

enum { LIVE_ALLOCATIONS = 1024, WARM_UP = 3 };

int rank;
static int bursts;
static double burst_seconds;

typedef struct {
    void (*run)(void* data, int size);
    void* data;
    int size;
} operation_t;

static void add_up(void* data, int size) {
    (void)size;
    double* values = data;
    MPI_Allreduce(&values[0], &values[1], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void bounce(void* data, int size) { round_trip(data, size, 0); }

static double seconds_each(operation_t operation, int count) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = now();
    for (int done = 0; done < count; ++done) operation.run(operation.data, operation.size);
    return (now() - start) / count;
}

/* Noise only ever adds time, so one burst that is too short shows that all were. Rank 0 decides.
 * The first messages pay for connections and mappings. */
static double best_microseconds(operation_t operation) {
    seconds_each(operation, WARM_UP);
    for (int count = 1;; count *= 2) {
        double best = INFINITY;
        for (int burst = 0; burst < bursts && count * best >= burst_seconds; ++burst) {
            double seconds = seconds_each(operation, count);
            MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
            if (seconds < best) best = seconds;
        }
        if (count * best >= burst_seconds) return 1e6 * best;
    }
}

static double time_host(const char* row) {
    double* values = calloc(2, sizeof *values);
    require(values != NULL, "calloc");
    values[0] = rank == 0;
    const int reduces = strcmp(row, "allreduce") == 0;
    const operation_t operation = {reduces ? add_up : bounce, values, sizeof *values};
    const double microseconds = best_microseconds(operation) / (reduces ? 1 : 2);
    require(values[reduces] == 1, "a host message brought wrong data");
    free(values);
    return microseconds;
}

/* No buffer is freed, since stock MVAPICH would send the next one's address by a stale handle. */
static double time_gpu(const char* kind, size_t size) {
    static uint32_t seed;
    void* data = allocate_buffer(kind_named(kind), size).data;
    write_payload(data, size, rank == 0 ? ++seed : ~++seed);
    const double microseconds = best_microseconds((operation_t){bounce, data, (int)size}) / 2;
    check_payload(data, size, seed);
    return microseconds;
}

static double time_row(const char* row) {
    if (strcmp(row, "allreduce") == 0 || strcmp(row, "latency") == 0) return time_host(row);
    char kind[16];
    const size_t length = strcspn(row, "/");
    const long size = row[length] ? strtol(row + length + 1, NULL, 10) : 0;
    require(length < sizeof kind && size > 0, "a row is allreduce, latency or KIND/BYTES");
    snprintf(kind, sizeof kind, "%.*s", (int)length, row);
    return time_gpu(kind, (size_t)size);
}

static void start_cuda(void) {
    for (size_t count = 0; count < LIVE_ALLOCATIONS; ++count) {
        allocate_buffer(MALLOC, 256 + 15 * count);
    }
}

static void start_up(const char* first) {
    const int cuda = strcmp(first, "cuda") == 0;
    const int mpi = strcmp(first, "mpi") == 0;
    const int host_message = strcmp(first, "host-message") == 0;
    require(cuda || mpi || host_message || strcmp(first, "no-cuda") == 0, "FIRST is unknown");
    if (cuda) start_cuda();
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (host_message) bounce(&(double){0}, sizeof(double));
    if (mpi || host_message) start_cuda();
}

static void print(const char* row, double value) {
    if (rank == 0) printf("{\"%s\": %g}\n", row, value);
    fflush(stdout);
}

int main(int argc, char** argv) {
    if (argc == 3 && strcmp(argv[1], "start") == 0) {
        start_up("no-cuda");
        print("start", 1e3 * (now() - strtod(argv[2], NULL)));
        return MPI_Finalize();
    }
    require(argc > 5, "usage: mpirun -n 2 messages GATE FIRST BURSTS MILLISECONDS ROW...");
    bursts = (int)strtol(argv[3], NULL, 10);
    burst_seconds = 1e-3 * strtod(argv[4], NULL);
    require(bursts > 0, "BURSTS is out of range");
    start_up(argv[2]);
    take_a_processor();
    wait_for_turn(argv[1]);
    for (int at = 5; at < argc; ++at) print(argv[at], time_row(argv[at]));
    wait_for_other_jobs(argv[1]);
    return MPI_Finalize();
}
