// The handlers of the calls that begin or end a capture, or end a stream.
#pragma once

#include "cuda/hooks/captures.hpp"
#include "cuda/hooks/handlers.hpp"

namespace mlc::cuda::handler {

// kNull is the stream that a null handle means to the entry. `Rest` are its other parameters.
template <Address kNull, class... Rest>
Result begin_capture(Forward forward, Stream stream, Rest... /*rest*/) {
    return watch_capture_begin(stream != nullptr ? stream : pointer_to(kNull), forward);
}

template <Address kNull>
constexpr auto kBeginCaptureToGraph = begin_capture<kNull, Handle, Handle*, void*, Size, int>;

template <Address kNull>
Result end_capture(Forward forward, Stream stream, Handle* /*graph*/) {
    return watch_capture_end(stream != nullptr ? stream : pointer_to(kNull), forward);
}

inline Result destroy_stream(Forward forward, Stream stream) {
    return address_of(stream) > kPerThreadStream ? watch_stream_destroy(stream, forward)
                                                 : forward();
}

}  // namespace mlc::cuda::handler
