/* MPICH never yields while it waits, so ranks that share a core would each spin for a whole turn.
 */
#include <sched.h>

#include "job.h"

#ifndef OPEN_MPI
__attribute__((visibility("default"))) unsigned ucp_worker_progress(void* worker) {
    static _Thread_local unsigned (*next)(void*);
    static _Thread_local unsigned idle_calls;
    if (!next) next = dlsym(RTLD_NEXT, "ucp_worker_progress");
    const unsigned events = next(worker);
    if (events == 0 && ++idle_calls % 16 == 0) sched_yield();
    return events;
}
#endif
