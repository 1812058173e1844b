/* One call of each family, between two ranks, while something else goes on. */
#ifndef MLC_TEST_ACTIONS_H
#define MLC_TEST_ACTIONS_H

#include "job.h"

typedef struct {
    /* Leaves `value` in every byte of the buffer that is to be sent; at once, if it is null. */
    void (*write)(buffer_t out, int value);
    void (*begin)(void);
    void (*end)(void);
} circumstance_t;

/* Takes "all", or some of: send, isend, persistent, self, bcast, strided, allgather, allreduce and
 * pack. Each moves short and long messages of new GPU memory, which are checked after `end`. */
void run_actions(const char* list, circumstance_t circumstance);

/* Pool memory of this size takes the device hop. */
size_t hopping_size(void);

#endif
