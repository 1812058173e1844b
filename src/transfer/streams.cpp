#include "transfer/streams.hpp"

#include "stream/capture.hpp"
#include "transfer/gpu_state.hpp"

namespace mlc::transfer {
namespace {

struct Known {
    cuda::Stream stream;
    cuda::UniqueId context;  // a stream ends with it
};

// It is held over the queries, so that no stream ends under one.
constinit Mutex lock;
constinit std::array<Known, 64> streams MLC_GUARDED_BY(lock){};
constinit bool has_missed_one MLC_GUARDED_BY(lock) = false;

}  // namespace

void note_new_stream(cuda::Stream stream) {
    Known made{stream, 0};
    const bool has_id = cuda::driver()->context_id(nullptr, &made.context) == cuda::kSuccess;
    const Lock held(lock);
    auto* const place = std::ranges::find(streams, nullptr, &Known::stream);
    if (has_id && place != streams.end()) {
        *place = made;
    } else {
        has_missed_one = true;
    }
}

void note_stream_end(cuda::Stream stream) {
    const Lock held(lock);
    for (Known& known : streams) {
        if (known.stream == stream) known = {};
    }
}

// The legacy stream answers for all blocking ones. A query would end a capture.
bool are_programs_streams_idle(Gpu& gpu) {
    const InContext scope(gpu);
    const stream::NoCapture no_capture;
    const auto is_idle = [](cuda::Stream stream) {
        return stream::calls().query_stream(stream) == cuda::kSuccess;
    };
    const Lock held(lock);
    return scope && no_capture && !has_missed_one && is_idle(pointer_to(cuda::kLegacyStream)) &&
           std::ranges::all_of(streams, [&](const Known& it) {
               return it.stream == nullptr || it.context != gpu.id || is_idle(it.stream);
           });
}

}  // namespace mlc::transfer
