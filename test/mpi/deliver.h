/*
 * The two halves of a two-rank program. make builds the half that knows CUDA, as a library; the
 * suite builds the half that knows MPI, with the compiler wrapper of the MPI under test.
 */
#ifndef MLC_TEST_DELIVER_H
#define MLC_TEST_DELIVER_H

#ifdef __cplusplus
extern "C" {
#endif

struct Messenger {
    int (*start)(void); /* returns the rank */
    void (*send)(const void* data, int length, int to);
    void (*receive)(void* data, int length, int from);
    int (*on_both_ranks)(int condition); /* also a barrier */
    void (*stop)(void);
};

int deliver(const struct Messenger* mpi, int argc, char** argv);

#ifdef __cplusplus
}
#endif

#endif
