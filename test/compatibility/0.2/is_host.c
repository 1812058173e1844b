#include <memlocus.h>

int send_from_host(const void* data, size_t length);
int send_any(const void* data, size_t length);

int send_message(const void* data, size_t length) {
    return mlc_is_host(data, length) ? send_from_host(data, length) : send_any(data, length);
}
