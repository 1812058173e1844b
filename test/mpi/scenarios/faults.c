/* What may befall a rank, or its peer. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../harness/transfer.h"

static bool is_stopped(pid_t process) {
    char path[32], state = '?';
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    FILE* file = fopen(path, "r");
    REQUIRE(file && fscanf(file, "%*d %*s %c", &state) == 1, "the peer has gone");
    fclose(file);
    return state == 'T';
}

/* stopped-sender:SECONDS. Rank 0 stops with a message under way, as under a debugger. */
SCENARIO(stopped_sender) {
    const buffer_t buffer = allocate(ASYNC, LONG);
    const uint32_t seed = new_seed();
    int sender = getpid(), done = 0;
    MPI_Request request;
    MPI_Bcast(&sender, 1, MPI_INT, 0, world);
    if (rank == 0) {
        fill(buffer, seed);
        MPI_Isend(buffer.data, (int)LONG, MPI_BYTE, 1, 0, world, &request);
        raise(SIGSTOP);
    } else {
        while (!is_stopped(sender)) usleep(1000);
        MPI_Irecv(buffer.data, (int)LONG, MPI_BYTE, 0, 0, world, &request);
        for (int tenths = 10 * atoi(argument); tenths > 0; --tenths) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            usleep(100 * 1000);
        }
        kill(sender, SIGCONT);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_pattern(buffer, seed);
    release(buffer);
}

/* Returns the limit that there was. */
static rlim_t set_limit(int resource, rlim_t most) {
    struct rlimit limit;
    getrlimit(resource, &limit);
    const rlim_t former = limit.rlim_cur;
    limit.rlim_cur = most;
    REQUIRE(setrlimit(resource, &limit) == 0, "setrlimit: %s", strerror(errno));
    return former;
}

/* For a new buffer's first message; the transport has opened what it needs for others. */
SCENARIO_FOR_KINDS(no_descriptors) {
    for (int starved = 0; starved < 2; ++starved) {
        const buffer_t first = allocate(kind, LONG), second = allocate(kind, LONG);
        exchange(first);
        const uint32_t seed = new_seed();
        fill(second, rank == 0 ? seed : 0); /* the driver's own copies may need a descriptor */
        const rlim_t former = rank == starved ? set_limit(RLIMIT_NOFILE, 3) : 0;
        REQUIRE(rank != starved || dup(STDOUT_FILENO) < 0, "there is a descriptor left");
        pass(second.data, second.size, MPI_BYTE, 0);
        if (rank == starved) set_limit(RLIMIT_NOFILE, former);
        expect_pattern(second, seed);
        exchange(second);
        release(first);
        release(second);
    }
}

/* As under `ulimit -f 1024`, once the MPI has made its own shared files, which are larger. */
SCENARIO_FOR_KINDS(small_files) {
    agree_on_ipc();
    const rlim_t former = set_limit(RLIMIT_FSIZE, MIB);
    const buffer_t buffer = allocate(kind, LONG);
    exchange(buffer);
    release(buffer);
    set_limit(RLIMIT_FSIZE, former);
}

/* failing:ENTRY */
SCENARIO(failing) { fail_in_transfers(argument); }

SCENARIO(abort_job) {
    if (rank == 0) MPI_Abort(world, 7);
    pause();
}
