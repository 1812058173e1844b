#include "messenger.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static MPI_Comm world;
static void (*finish)(void);

static void finalize(void) { MPI_Finalize(); }

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static MPI_Session session;

static void close_session(void) {
    MPI_Comm_free(&world);
    MPI_Session_finalize(&session);
}

static void open_session(void) {
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "messenger", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &world);
    MPI_Group_free(&group);
    finish = close_session;
}
#else
static void open_session(void) { abort(); }
#endif

static void initialize(const char* how) {
    int level = MPI_THREAD_SINGLE;
    finish = finalize;
    if (!how || strcmp(how, "MPI_Init") == 0) {
        MPI_Init(NULL, NULL);
    } else if (strcmp(how, "MPI_Session_init") == 0) {
        open_session();
    } else {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
        if (level != MPI_THREAD_MULTIPLE) abort();
    }
}

static int rank(void) {
    int mine = 0;
    MPI_Comm_rank(world, &mine);
    return mine;
}

static int size(void) {
    int ranks = 0;
    MPI_Comm_size(world, &ranks);
    return ranks;
}

static int start(void) {
    int started = 0;
    world = MPI_COMM_WORLD;
    MPI_Initialized(&started);
    if (!started) initialize(getenv("MLC_TEST_START"));
    return rank();
}

static void send_bytes(const void* data, int length, int to) {
    MPI_Send(data, length, MPI_BYTE, to, 0, world);
}

static void receive_bytes(void* data, int length, int from) {
    MPI_Recv(data, length, MPI_BYTE, from, 0, world, MPI_STATUS_IGNORE);
}

static void shift(const void* out, void* in, int length, int tag) {
    MPI_Sendrecv(out, length, MPI_BYTE, (rank() + 1) % size(), tag, in, length, MPI_BYTE,
                 (rank() + size() - 1) % size(), tag, world, MPI_STATUS_IGNORE);
}

static int on_all_ranks(int condition) {
    MPI_Allreduce(MPI_IN_PLACE, &condition, 1, MPI_INT, MPI_LAND, world);
    return condition;
}

static void stop(void) {
    if (finish) finish();
}

int run_job_with_mpi(const char* job, const char* way) {
    const struct Messenger mpi = {start, size,         send_bytes, receive_bytes,
                                  shift, on_all_ranks, stop};
    return run_job(&mpi, job, way);
}
