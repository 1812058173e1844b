/* Messages between ranks 0 and 1. Other ranks may make the same calls, and take no part. */
#ifndef MLC_TEST_TRANSFER_H
#define MLC_TEST_TRANSFER_H

#include "job.h"

/* The bytes that this rank copied for a message; none on a real driver. See sim/control.h. */
typedef struct {
    uint64_t imported, staged;
} copies_t;

/* Sends or receives, and no more. */
void pass(void* data, size_t count, MPI_Datatype type, int sender);
void round_trip(buffer_t buffer);

/* Sends a new pattern, and checks the whole buffer on both ranks. */
copies_t transfer(buffer_t buffer, int sender);

/* The same, on a thread that has no context. */
void transfer_on_a_new_thread(buffer_t buffer, int sender);

/* A short message from the buffer's end and then all of it, in each direction. */
void exchange(buffer_t buffer);

/* Open MPI stages the first GPU messages, while the ranks agree on IPC. */
void agree_on_ipc(void);

/* From now on, the simulated driver fails the entry's first call in each transfer. */
void fail_in_transfers(const char* entry);

#endif
