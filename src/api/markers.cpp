#include "memlocus.h"
#include "stream/marker.hpp"

mlc_status_t mlc_marker_record_stream(void* stream, mlc_marker_t* marker) {
    if (marker == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    return mlc::stream::record_stream_marker(stream, marker->value);
}

mlc_status_t mlc_marker_record_context(void* context, mlc_marker_t* marker) {
    if (marker == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    return mlc::stream::record_context_marker(context, marker->value);
}

mlc_status_t mlc_marker_poll(mlc_marker_t marker, int* reached) {
    if (reached == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    bool answer = false;
    const mlc_status_t status = mlc::stream::poll_marker(marker.value, answer);
    if (status == MLC_OK) *reached = answer;
    return status;
}

mlc_status_t mlc_marker_wait(mlc_marker_t marker) {
    return mlc::stream::wait_for_marker(marker.value);
}

mlc_status_t mlc_marker_wait_stream(mlc_marker_t marker, void* stream) {
    return mlc::stream::make_stream_wait(marker.value, stream);
}

mlc_status_t mlc_marker_destroy(mlc_marker_t marker) {
    return mlc::stream::destroy_marker(marker.value);
}
