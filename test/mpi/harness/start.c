/* The words that say how a job starts. Without any, MPI_Init comes first, and CUDA starts with the
 * first buffer that needs it. */
#include "start.h"

#include "job.h"

static void finalize(void) { MPI_Finalize(); }

static void initialize(void) { MPI_Init(NULL, NULL); }

static void (*begin)(void) = initialize;
static void (*end)(void) = finalize;
static int thread_level;

static void initialize_for_threads(void) {
    int provided = MPI_THREAD_SINGLE;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    REQUIRE(provided >= thread_level, "the MPI gives thread level %d", provided);
}

BEFORE_MPI(cuda_first) { start_cuda(); }

SCENARIO(cuda_next) { start_cuda(); }

/* The harness puts a barrier after each scenario, so this one is a host message. */
SCENARIO(barrier) {}

/* threads:serialized or threads:multiple */
BEFORE_MPI(threads) {
    thread_level = strcmp(argument, "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
    begin = initialize_for_threads;
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static MPI_Session the_session;

MPI_Comm open_with_all_ranks(MPI_Session* session) {
    MPI_Group group;
    MPI_Comm all;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "job", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Group_free(&group);
    return all;
}

static void open_session(void) { world = open_with_all_ranks(&the_session); }

static void close_session(void) {
    MPI_Comm_free(&world);
    MPI_Session_finalize(&the_session);
}

BEFORE_MPI(session) {
    begin = open_session;
    end = close_session;
}
#endif

void start_mpi(void) {
    int started = 0;
    world = MPI_COMM_WORLD;
    MPI_Initialized(&started);
    if (started) {
        end = NULL;
    } else {
        begin();
    }
}

void end_mpi(void) {
    if (end) end();
}
