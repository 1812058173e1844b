/* A library that calls the UCX that it was linked with. Built without optimisation, so that each
 * call returns here and shows whose it is. */
#include <stddef.h>

signed char ucm_set_event_handler(int events, int priority, void* callback, void* arg);
signed char ucs_memtype_cache_lookup(const void* address, size_t size, void* info);
void ucs_memtype_cache_update(const void* address, size_t size, int type, unsigned char device,
                              unsigned char flags);

signed char client_listen(int events, int priority, void* callback, void* arg) {
    return ucm_set_event_handler(events, priority, callback, arg);
}

signed char client_lookup(const void* address, size_t size, void* info) {
    return ucs_memtype_cache_lookup(address, size, info);
}

void client_update(const void* address, size_t size, int type, unsigned char device,
                   unsigned char flags) {
    ucs_memtype_cache_update(address, size, type, device, flags);
}
