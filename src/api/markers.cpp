#include "memlocus.h"
#include "pool/marker.hpp"

mlc_status_t mlc_marker_record_stream(void* stream, mlc_marker_t* marker) {
    if (marker == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    return mlc::pool::record_stream(stream, marker->value);
}

mlc_status_t mlc_marker_record_context(void* context, mlc_marker_t* marker) {
    if (marker == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    return mlc::pool::record_context(context, marker->value);
}

mlc_status_t mlc_marker_poll(mlc_marker_t marker, int* reached) {
    if (reached == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    bool answer = false;
    const mlc_status_t status = mlc::pool::poll_marker(marker.value, answer);
    if (status == MLC_OK) *reached = answer;
    return status;
}

mlc_status_t mlc_marker_wait(mlc_marker_t marker) {
    return mlc::pool::wait_for_marker(marker.value);
}

mlc_status_t mlc_marker_wait_stream(mlc_marker_t marker, void* stream) {
    return mlc::pool::make_stream_wait(marker.value, stream);
}

mlc_status_t mlc_marker_destroy(mlc_marker_t marker) {
    return mlc::pool::destroy_marker(marker.value);
}
