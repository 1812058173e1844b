// The legacy stream itself is not asked: it would also count the other blocking streams' work, and
// end a capture on one of them. An event on a blocking stream of our own waits as the copy would.
#include "stream/default_stream.hpp"

#include "stream/context.hpp"

namespace mlc::stream {

// Only one record is queued at a time, however often a busy stream is asked about.
cuda::Result DefaultStream::advance_to(Point point) {
    cuda::Result result = kSuccess;
    if (stream_ == nullptr) result = calls().create_stream(&stream_, 0);
    if (result == kSuccess && event_ == nullptr)
        result = calls().create_event(&event_, cuda::kEventDisableTiming);
    while (result == kSuccess && passed_ < point.record) {
        if (passed_ == recorded_) {
            result = calls().record_event(event_, stream_);
            if (result == kSuccess) ++recorded_;
        } else {
            result = calls().query_event(event_);
            if (result == kSuccess) ++passed_;
        }
    }
    return result;
}

bool DefaultStream::has_passed(Point& point) {
    const RelaxedCaptureMode relaxed;
    const Lock held(lock_);
    if (point.record == 0) point.record = recorded_ + 1;
    const cuda::Result result = advance_to(point);
    return result != cuda::kNotReady && result != cuda::kOutOfMemory;
}

}  // namespace mlc::stream
