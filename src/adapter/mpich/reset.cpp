#include "adapter/mpich/reset.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "base/log.hpp"
#include "base/mutex.hpp"
#include "cuda/driver.hpp"
#include "transfer/overrides.hpp"

namespace mlc::adapter::mpich {
namespace {

// The context is a primary one, whose handle outlives a reset. Its id does not.
struct OwnedStream {
    cuda::Stream stream;
    cuda::Context context;
    cuda::UniqueId context_id;

    bool has_ended() const {
        cuda::UniqueId id = 0;
        return cuda::driver()->context_id(context, &id) != kSuccess || id != context_id;
    }
};

// MPICH makes one for each device.
constinit Mutex lock;
constinit std::array<OwnedStream, 64> streams{};

OwnedStream listed_at(std::size_t index) {
    const Lock held(lock);
    return streams[index];
}

// Returns what was listed for `stream`, or nulls.
OwnedStream replace(cuda::Stream stream, const OwnedStream& replacement) {
    const Lock held(lock);
    auto* place = std::ranges::find(streams, stream, &OwnedStream::stream);
    return place != streams.end() ? std::exchange(*place, replacement) : OwnedStream{};
}

}  // namespace

void warn_if_reset() {
    static constinit std::atomic<bool> warned{false};
    if (warned.load(std::memory_order_relaxed)) return;
    for (std::size_t at = 0; at < streams.size(); ++at) {
        const OwnedStream known = listed_at(at);
        if (known.stream == nullptr) return;
        if (known.has_ended() && !warned.exchange(true)) {
            log(MLC_LOG_WARN,
                "the device was reset, and MPICH's stream and pinned buffers went with it. "
                "GPU messages may fail from now on; reset only after the last of them");
        }
    }
}

Result create_stream(cuda::Stream* stream, unsigned flags) {
    const transfer::TransportCall transports;
    const Result result = call.create_stream(stream, flags);
    OwnedStream made{};
    if (result == kSuccess && cuda::driver()->current_context(&made.context) == kSuccess &&
        cuda::driver()->context_id(made.context, &made.context_id) == kSuccess) {
        made.stream = *stream;
        replace(nullptr, made);
    }
    return result;
}

Result destroy_stream(cuda::Stream stream) {
    const OwnedStream known = replace(stream, {});
    return known.stream != nullptr && known.has_ended() ? kSuccess : call.destroy_stream(stream);
}

}  // namespace mlc::adapter::mpich
