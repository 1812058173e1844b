#include <memlocus.h>

void send_bytes(const void* bytes, size_t size);
void copy_and_wait(const void* from, size_t length);

mlc_status_t offer(const void* buffer, size_t length) { /* in the exporter */
    mlc_token_t token;
    mlc_status_t status = mlc_share_export(buffer, length, &token);
    if (status == MLC_OK) send_bytes(&token, sizeof token);
    return status;
}

mlc_status_t take(const mlc_token_t* token, size_t length) { /* in the importer */
    void* data;
    mlc_status_t status = mlc_share_open(token, &data);
    if (status != MLC_OK) return status;
    copy_and_wait(data, length);
    return mlc_share_close(data);
}
