// The legacy stream itself is not asked: it would also count the other blocking streams' work, and
// end a capture on one of them. An event on a blocking stream of our own waits as the copy would.
#include "stream/default_stream.hpp"

#include "base/mutex.hpp"
#include "base/sorted_table.hpp"
#include "stream/context.hpp"

namespace mlc::stream {
namespace {

// Its handles end with their context, whose id is never seen again.
struct Probe {
    UniqueId key;
    Stream stream;
    Handle event;
};

constinit Mutex lock;
constinit SortedTable<Probe> probes MLC_GUARDED_BY(lock);

std::optional<Probe> probe_of(UniqueId context) {
    {
        const Lock held(lock);
        if (const Probe* known = probes.find(context)) return *known;
    }
    Probe made{context, nullptr, nullptr};
    if (calls().create_stream(&made.stream, 0) != kSuccess) return std::nullopt;
    if (calls().create_event(&made.event, cuda::kEventDisableTiming) != kSuccess) {
        calls().destroy_stream(made.stream);
        return std::nullopt;
    }
    const Lock held(lock);
    probes.insert(made);
    return made;
}

}  // namespace

bool is_default_stream_busy() {
    UniqueId context = 0;
    if (!bind_calls() || calls().context_id(nullptr, &context) != kSuccess) return true;
    const RelaxedCaptureMode relaxed;
    const std::optional<Probe> probe = probe_of(context);
    return !probe || calls().record_event(probe->event, probe->stream) != kSuccess ||
           calls().query_event(probe->event) != kSuccess;
}

}  // namespace mlc::stream
