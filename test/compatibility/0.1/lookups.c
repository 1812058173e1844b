#include <memlocus.h>

/* Whether the CPU may read all of a message. */
int is_host_readable(const void* data, size_t length) {
    mlc_info_t info = {.struct_size = sizeof info};
    const mlc_status_t status = mlc_query(data, length, &info);
    if (status != MLC_OK && status != MLC_ERR_RANGE_SPANS) return 0;
    return info.kind == MLC_KIND_HOST || (info.kind == MLC_KIND_PINNED && info.context != NULL);
}
