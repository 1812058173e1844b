/* What the benchmarks between MPI ranks share. */
#ifndef MLC_BENCH_RANKS_H
#define MLC_BENCH_RANKS_H

#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

extern int rank; /* the program defines it */

static inline void require(int condition, const char* otherwise) {
    if (condition) return;
    fprintf(stderr, "rank %d failed: %s\n", rank, otherwise);
    _exit(EXIT_FAILURE);
}

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Finer than now(), whose large values round to a quarter of a microsecond. */
static inline double since_boot(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline void round_trip(void* buffer, int size, int leader) {
    const int peer = 1 - rank;
    if (rank == leader) MPI_Send(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank != leader) MPI_Send(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
}

/* Says "ready", and sleeps until it can lock the file `gate`. */
static inline void wait_for_turn(const char* gate) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) puts("ready");
    fflush(stdout);
    require(flock(open(gate, O_RDONLY), LOCK_SH) == 0, "cannot lock the gate");
}

/* A job's end would disturb the next one's timing, so all end together. */
static inline void wait_for_other_jobs(const char* gate) {
    char last_gate[PATH_MAX];
    snprintf(last_gate, sizeof last_gate, "%s.end", gate);
    wait_for_turn(last_gate);
}

/* Every job gets the same processors, far enough apart not to share a core. */
static inline void take_a_processor(void) {
    cpu_set_t allowed;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "sched_getaffinity");
    if (CPU_COUNT(&allowed) < 8 || CPU_COUNT(&allowed) < 3 + 2 * rank) return;
    int processor = -1;
    for (int passed = 0; passed < 3 + 2 * rank;) passed += CPU_ISSET(++processor, &allowed) != 0;
    CPU_ZERO(&allowed);
    CPU_SET(processor, &allowed);
    require(sched_setaffinity(0, sizeof allowed, &allowed) == 0, "sched_setaffinity");
}

static inline int ascending(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

static inline double median(double* values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

#endif
