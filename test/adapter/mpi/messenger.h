/*
 * The two halves of the MPI test program. make builds the half that knows CUDA, as a library; the
 * suites build the half that knows MPI, with the compiler wrapper of the MPI under test.
 */
#ifndef MLC_TEST_MESSENGER_H
#define MLC_TEST_MESSENGER_H

#ifdef __cplusplus
extern "C" {
#endif

struct Messenger {
    int (*start)(void); /* returns the rank */
    int (*size)(void);
    void (*send)(const void* data, int length, int to);
    void (*receive)(void* data, int length, int from);
    /* Sends to the next rank and receives from the one before. */
    void (*shift)(const void* out, void* in, int length, int tag);
    int (*on_all_ranks)(int condition); /* also a barrier */
    void (*stop)(void);
};

/* The CUDA half: jobs.cpp lists the jobs. `way` may be empty. Returns an exit status. */
int run_job(const struct Messenger* mpi, const char* job, const char* way);

/* The MPI half. It starts MPI as MLC_TEST_START says, unless the caller has. */
int run_job_with_mpi(const char* job, const char* way);

#ifdef __cplusplus
}
#endif

#endif
