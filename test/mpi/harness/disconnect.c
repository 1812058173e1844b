/* Over TCP, stock MPICH before 4.2 may hang in MPI_Finalize: one rank waits for an answer to its
 * disconnection, while the other is already in the launcher's barrier. So nobody disconnects, and
 * the endpoints end with their worker. */
#include "job.h"

#if defined MPICH_NUMVERSION && MPICH_NUMVERSION < 40200000
__attribute__((visibility("default"))) void* ucp_disconnect_nb(void* endpoint) {
    const char* transports = getenv("UCX_TLS");
    if (transports && is_listed("tcp", transports)) return NULL;
    void* (*next)(void*) = dlsym(RTLD_NEXT, "ucp_disconnect_nb");
    return next(endpoint);
}
#endif
