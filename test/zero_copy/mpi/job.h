/* An MPI program that knows nothing of memlocus. Every rank runs the same scenario. */
#ifndef MLC_TEST_ZERO_COPY_JOB_H
#define MLC_TEST_ZERO_COPY_JOB_H

#include "../../../contrib/bench/support/buffers.h"
#include "../../sim/control.h"

/* Large enough for every stack to prefer IPC, and to span three chunks. */
#define MESSAGE (4 * MIB)

/* NULL on a real driver. */
#define SIM(control) MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_##control)

extern int ranks;

/* Every rank calls these. `data` is the sender's source and the receiver's destination. The job
 * fails if a byte is wrong or, on the simulated driver, if the message took another path than
 * expected. */
void transfer(char* data, size_t size, int sender, int receiver);
void transfer_both_ways(char* data, size_t size); /* between ranks 0 and 1 */

void barrier(void);

/* delivery.c */
void send_and_reuse(kind_t kind);
void trim_between_messages(kind_t kind);
void grow_reservation(kind_t kind);
void remap_chunks(kind_t kind);
void replace_reservation(kind_t kind);

/* memory.c */
void free_many_at_once(kind_t kind);
void free_each_before_a_larger(kind_t kind);
void reallocate_most_of_the_device(kind_t kind);
void free_beside_a_long_kernel(kind_t kind);

/* random.c */
void act_at_random(kind_t kind);

/* faults.c */
void starve_sender(kind_t kind);
void starve_receiver(kind_t kind);
void fork_children(kind_t kind);
void reset_device(kind_t kind);
void stop_receiver(kind_t kind);
void stop_sender(kind_t kind);
void outlive_peer(kind_t kind);
void count_threads_and_sockets(kind_t kind);

#endif
