/* What may befall a rank or its peer while they share memory. */
#include <cuda_runtime.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "job.h"

enum { MOST_DESCRIPTORS = 512, SHARED_BUFFERS = 6 };

static buffer_t shared_buffer(kind_t kind) {
    const buffer_t buffer = allocate_buffer(kind, MESSAGE);
    transfer_both_ways(buffer.data, MESSAGE);
    return buffer;
}

static void share_a_new_buffer(kind_t kind) { free_buffer(shared_buffer(kind)); }

static pid_t peer_process(void) {
    int own = getpid(), both[2];
    MPI_Allgather(&own, 1, MPI_INT, both, 1, MPI_INT, MPI_COMM_WORLD);
    return both[1 - rank];
}

/* Waits until ps would show one of these states. A process that is gone counts as Z. */
static void await_state(pid_t process, const char* states) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    for (char state = 'R'; !strchr(states, state); usleep(1000)) {
        FILE* file = fopen(path, "r");
        if (!file || fscanf(file, "%*d %*s %c", &state) != 1) state = 'Z';
        if (file) fclose(file);
    }
}

static void send_with_no_descriptors(kind_t kind, int starved) {
    const buffer_t buffer = allocate_buffer(kind, MESSAGE);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int taken[MOST_DESCRIPTORS], count = 0;
    if (rank == starved) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_DESCRIPTORS, limit.rlim_max});
        while ((taken[count] = dup(STDOUT_FILENO)) >= 0) ++count;
        require(errno == EMFILE, "dup");
    }
    transfer(buffer.data, MESSAGE, 0, 1);

    while (count > 0) close(taken[--count]);
    setrlimit(RLIMIT_NOFILE, &limit);
    transfer_both_ways(buffer.data, MESSAGE);
    free_buffer(buffer);
}

void starve_sender(kind_t kind) { send_with_no_descriptors(kind, 0); }
void starve_receiver(kind_t kind) { send_with_no_descriptors(kind, 1); }

/* The child inherits each of its parent's descriptors. Neither its life nor its end may matter. */
void fork_children(kind_t kind) {
    const buffer_t old = shared_buffer(kind);
    int lifeline[2], status = 0;
    require(pipe(lifeline) == 0, "pipe");
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &status, 1));
    }
    transfer_both_ways(old.data, MESSAGE);
    share_a_new_buffer(kind);

    close(lifeline[0]);
    close(lifeline[1]);
    require(waitpid(child, &status, 0) == child && status == 0, "the child failed");
    transfer_both_ways(old.data, MESSAGE);
    free_buffer(old);
    share_a_new_buffer(kind);
}

/* A reset takes a rank's mappings of its peers' memory with it. Pool and VMM memory survive it. */
void reset_device(kind_t kind) {
    const buffer_t old = shared_buffer(kind);
    for (int resetter = 0; resetter < 2; ++resetter) {
        if (rank == resetter) CUDA(cudaDeviceReset());
        CUDA(cudaFree(NULL));
        barrier();
        share_a_new_buffer(kind);
        transfer_both_ways(old.data, MESSAGE);
    }
    free_buffer(old);
}

/* Rank 0 frees what the stopped rank has mapped, and goes on allocating. */
void stop_receiver(kind_t kind) {
    buffer_t buffers[SHARED_BUFFERS];
    for (int at = 0; at < SHARED_BUFFERS; ++at) buffers[at] = shared_buffer(kind);
    const pid_t peer = peer_process();
    if (rank == 1) raise(SIGSTOP);
    if (rank == 0) await_state(peer, "T");
    for (int at = 0; at < SHARED_BUFFERS; ++at) {
        free_buffer(buffers[at]);
        CUDA(cudaDeviceSynchronize());
        buffers[at] = allocate_buffer(kind, MESSAGE);
    }
    if (rank == 0) kill(peer, SIGCONT);
    for (int at = 0; at < SHARED_BUFFERS; ++at) {
        transfer_both_ways(buffers[at].data, MESSAGE);
        free_buffer(buffers[at]);
    }
}

static void* continue_later(void* process) {
    usleep(500000);
    kill(*(const pid_t*)process, SIGCONT);
    return NULL;
}

/* Rank 0 is stopped, as by a debugger, between announcing a message and the peer's fetching it. */
void stop_sender(kind_t kind) {
    const buffer_t buffer = allocate_buffer(kind, MESSAGE);
    const uint32_t seed = 7;
    pid_t peer = peer_process();
    if (rank == 0) {
        MPI_Request request;
        write_payload(buffer.data, MESSAGE, seed);
        MPI_Isend(buffer.data, MESSAGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        raise(SIGSTOP);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        pthread_t waker;
        write_payload(buffer.data, MESSAGE, seed + 1);
        await_state(peer, "T");
        require(pthread_create(&waker, NULL, continue_later, &peer) == 0, "pthread_create");
        MPI_Recv(buffer.data, MESSAGE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check_payload(buffer.data, MESSAGE, seed);
        pthread_join(waker, NULL);
    }
    transfer_both_ways(buffer.data, MESSAGE);
    free_buffer(buffer);
}

/* Rank 1 ends with no word to its peer, which then frees what they shared. Nothing may follow. */
void outlive_peer(kind_t kind) {
    const buffer_t buffer = shared_buffer(kind);
    const pid_t peer = peer_process();
    MPI_Finalize();
    if (rank == 1) _exit(0);
    await_state(peer, "Z");
    free_buffer(buffer);
    CUDA(cudaDeviceSynchronize());

    const buffer_t next = allocate_buffer(kind, MESSAGE);
    write_payload(next.data, MESSAGE, 1);
    check_payload(next.data, MESSAGE, 1);
    free_buffer(next);
}

void count_threads_and_sockets(kind_t kind) {
    share_a_new_buffer(kind);
    int threads = 0, sockets = 0;
    DIR* tasks = opendir("/proc/self/task");
    require(tasks != NULL, "opendir");
    for (const struct dirent* task; (task = readdir(tasks));) threads += task->d_name[0] != '.';
    closedir(tasks);
    for (int descriptor = 0; descriptor < 4096; ++descriptor) {
        int type = 0;
        socklen_t size = sizeof type;
        sockets += getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0;
    }
    if (rank == 0) printf("%d threads, %d sockets\n", threads, sockets);
}
