#include "stream/order.hpp"

#include <algorithm>

#include "base/mutex.hpp"
#include "base/range.hpp"
#include "cuda/hooks/override.hpp"

namespace mlc::stream {
namespace {

using cuda::kOverride, cuda::Next;
namespace entry = cuda::entry;

constinit std::atomic<Moment> moments{0};

// Keeps the rows that were written last, so nothing need be told when a stream or context ends.
class RecentRows {
  public:
    Predecessors read(std::uint64_t key) {
        const Row& row = place_for(key);
        return row.key == key ? row.predecessors : Predecessors{};
    }

    Predecessors& write(std::uint64_t key) {
        Row& row = place_for(key);
        if (std::exchange(row.key, key) != key) row.predecessors = {};
        row.written = current_moment();
        return row.predecessors;
    }

  private:
    struct Row {
        std::uint64_t key = 0;
        Moment written = 0;
        Predecessors predecessors;
    };

    // Its own row, or else the oldest that it may replace.
    Row& place_for(std::uint64_t key) {
        auto& set = sets_[key % sets_.size()];
        const auto own = std::ranges::find(set, key, &Row::key);
        return own != set.end() ? *own : *std::ranges::min_element(set, {}, &Row::written);
    }

    std::array<std::array<Row, 8>, 127> sets_{};  // a prime number, since handles are aligned
};

// It is taken only after a call that succeeded, and so never in a forked child.
constinit Mutex order_lock;
constinit RecentRows events MLC_GUARDED_BY(order_lock);
constinit RecentRows streams MLC_GUARDED_BY(order_lock);

// Zero in a capture. kNull is the stream that a null handle means to the entry.
template <Address kNull>
UniqueId id_of(Stream stream) {
    CallerStream caller;
    const Result result = identify(stream != nullptr ? stream : pointer_to(kNull), caller);
    return result == kSuccess ? caller.id : 0;
}

template <Address kNull, class... Flags>
Result on_record(Next<Handle, Stream, Flags...> next, Handle event, Stream stream, Flags... flags) {
    const Moment moment = ++moments;
    if (const Result result = next(event, stream, flags...)) return result;
    const UniqueId id = id_of<kNull>(stream);
    const Lock lock(order_lock);
    Predecessors& before = events.write(address_of(event)) = streams.read(id);
    if (id != 0) before.add(id, moment);
    return kSuccess;
}

template <Address kNull>
Result on_wait(Next<Stream, Handle, unsigned> next, Stream stream, Handle event, unsigned flags) {
    if (const Result result = next(stream, event, flags)) return result;
    const UniqueId id = id_of<kNull>(stream);
    const Lock lock(order_lock);
    if (id != 0) streams.write(id).add(events.read(address_of(event)));
    return kSuccess;
}

Result on_destroy(Next<Handle> next, Handle event) {
    if (const Result result = next(event)) return result;
    const Lock lock(order_lock);
    events.write(address_of(event)) = {};
    return kSuccess;
}

constexpr std::array kOverrides{
    kOverride<entry::cuEventRecord, on_record<cuda::kLegacyStream>>,
    kOverride<entry::cuEventRecord_ptsz, on_record<cuda::kPerThreadStream>>,
    kOverride<entry::cuEventRecordWithFlags, on_record<cuda::kLegacyStream, unsigned>>,
    kOverride<entry::cuEventRecordWithFlags_ptsz, on_record<cuda::kPerThreadStream, unsigned>>,
    kOverride<entry::cuStreamWaitEvent, on_wait<cuda::kLegacyStream>>,
    kOverride<entry::cuStreamWaitEvent_ptsz, on_wait<cuda::kPerThreadStream>>,
    kOverride<entry::cuEventDestroy_v2, on_destroy>,
};

}  // namespace

Moment current_moment() { return moments.load(); }

Predecessors predecessors_of(UniqueId stream) {
    const Lock lock(order_lock);
    return streams.read(stream);
}

std::optional<Text> follow_events() {
    return cuda::install_overrides(calls(), cuda::Stage::kPool, kOverrides);
}

Result record_unwatched(Handle event, Stream stream) {
    const cuda::OverriddenEntry& state = entry::cuEventRecord::state;
    if (state.original.load() == nullptr) return calls().record_event(event, stream);
    constexpr std::size_t kBehind = static_cast<std::size_t>(cuda::Stage::kPool) + 1;
    return Next<Handle, Stream>(state, kBehind, nullptr)(event, stream);
}

}  // namespace mlc::stream
