#include <memlocus.h>

void produce(void* buffer, void* stream);
void transmit(const void* buffer, size_t size);

void send_results(size_t size, void* stream) {
    mlc_pool_t pool;
    void* buffer;
    mlc_marker_t written;

    mlc_pool_default(MLC_KIND_DEVICE, MLC_CURRENT_DEVICE, &pool);
    mlc_pool_alloc(pool, size, stream, &buffer);
    produce(buffer, stream);
    mlc_marker_record_stream(stream, &written);
    mlc_marker_wait(written);
    mlc_marker_destroy(written);
    transmit(buffer, size);
    mlc_pool_free(buffer, stream);
}
