/* Correct programs that a report must neither disturb nor misread. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "../harness/transfer.h"

static void end_badly(int number) { _exit(number); }

/* To this program, the end of any child is a failure. It has no variables either. */
SCENARIO(fussy) {
    signal(SIGCHLD, end_badly);
    clearenv();
}

SCENARIO(late_abort) {
    if (rank == 0) return;
    sleep(1);
    abort();
}

static jmp_buf recovery;

static void jump_back(MPI_Comm* group, int* error, ...) { longjmp(recovery, group && error); }

SCENARIO(error_jumps) {
    static MPI_Comm group;
    MPI_Errhandler handler;
    MPI_Comm_dup(world, &group);
    MPI_Comm_create_errhandler(jump_back, &handler);
    MPI_Comm_set_errhandler(group, handler);
    if (setjmp(recovery) == 0) MPI_Ssend(&rank, 1, MPI_INT, ranks, 0, group);
    for (int call = 0, one = 1; call < 5; ++call)
        MPI_Scan(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_MAX, world);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&group);
}

static void* free_type_and_send(void* type) {
    const int numbers[8] = {0};
    usleep(300 * 1000);
    MPI_Type_free(type);
    MPI_Rsend(numbers, 8, MPI_INT, rank, 0, world);
    return NULL;
}

/* Another thread frees the datatype of a call that is under way. */
SCENARIO(type_freed_in_call) {
    int numbers[16];
    MPI_Datatype type;
    pthread_t thread;
    MPI_Type_vector(8, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    const MPI_Datatype same = type;
    pthread_create(&thread, NULL, free_type_and_send, &type);
    MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, numbers, 1, same, rank, 0, world,
                 MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
}

/* The second request may get the handle of the first. */
SCENARIO(request_reused) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    int numbers[64] = {0};
    MPI_Request request;
    MPI_Bcast_init(numbers, 64, MPI_INT, 0, world, MPI_INFO_NULL, &request);
    MPI_Request_free(&request);
    MPI_Barrier_init(world, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
#else
    REQUIRE(false, "this MPI has no persistent collectives");
#endif
}
