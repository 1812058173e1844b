#include "transport.h"

#ifdef HAVE_MEMLOCUS
#include <memlocus.h>

int transport_open(void) { return mlc_init() == MLC_OK ? 0 : -1; }

void transport_close(void) { mlc_finalize(); }

const char* transport_copy_method(const void* buffer) {
    const mlc_kind_t kind = mlc_kind(buffer);
    /* The driver copies any memory, so it also gets what is unknown. */
    return kind == MLC_KIND_HOST || kind == MLC_KIND_PINNED ? "memcpy" : "cuMemcpy";
}

#else

int transport_open(void) { return 0; }

void transport_close(void) {}

const char* transport_copy_method(const void* buffer) {
    (void)buffer;
    return "memcpy, with no GPU support";
}

#endif
