#include "team/mappings.hpp"

#include <optional>

#include "base/clock.hpp"
#include "base/function_ref.hpp"
#include "base/log.hpp"
#include "base/mutex.hpp"
#include "base/sorted_table.hpp"
#include "transfer/ipc.hpp"

namespace mlc::team {
namespace {

using transfer::Gpu;

struct Mapping {
    bool is_stale() const { return exported->id.load() != key || transfer::has_ended(*gpu); }

    std::uint64_t key;  // the allocation's id, in its owner
    Export* exported;
    Gpu* gpu;
    Address base;
    bool is_staging;
};

constinit std::atomic<bool> has_mapped{false};
constinit Mutex lock;
constinit SortedTable<Mapping> mappings MLC_GUARDED_BY(lock);
constinit unsigned users MLC_GUARDED_BY(lock) = 0;

std::optional<Mapping> take_one(FunctionRef<bool(const Mapping&)> is_chosen) {
    const Lock held(lock);
    Mapping* const found = std::ranges::find_if(mappings, is_chosen);
    if (found == mappings.end()) return std::nullopt;
    const Mapping taken = *found;
    mappings.erase(found);
    return taken;
}

void close_all(FunctionRef<bool(const Mapping&)> is_chosen) {
    while (const std::optional<Mapping> mapping = take_one(is_chosen)) {
        MLC_DEBUG_LOG("team: closing the mapping at %p", pointer_to(mapping->base));
        transfer::close_ipc_mapping(*mapping->gpu, mapping->base);
        --mapping->exported->mappings;
    }
}

Gpu* gpu_with_stale_mapping() {
    const Lock held(lock);
    const Mapping* const found = std::ranges::find_if(mappings, &Mapping::is_stale);
    return found != mappings.end() ? found->gpu : nullptr;
}

}  // namespace

Mappings::Mappings(Gpu& gpu) : gpu_(gpu) {
    const Lock held(lock);
    ++users;
}

Mappings::~Mappings() {
    const Lock held(lock);
    --users;
}

// The driver counts opens, so two threads may both make one.
Address Mappings::reach(Segment& owner, const Location& location, bool is_staging) {
    Export& exported = owner.exports[location.slot];
    {
        const Lock held(lock);
        const Mapping* const known = mappings.find(location.id, [&](const Mapping& it) {
            return it.exported == &exported && it.gpu == &gpu_;
        });
        if (known != nullptr) return known->base + location.offset;
    }
    const Address base = transfer::open_ipc_handle(gpu_, exported.handle);
    if (base == 0) return 0;
    MLC_DEBUG_LOG("team: mapped another rank's %s at %p", is_staging ? "staging" : "buffer",
                  pointer_to(base));
    ++exported.mappings;
    has_mapped = true;
    const Lock held(lock);
    return mappings.insert({location.id, &exported, &gpu_, base, is_staging}) != nullptr
               ? base + location.offset
               : 0;
}

// Finding a context busy takes a millisecond, so that is not repeated at once.
void close_stale_mappings() {
    constexpr std::int64_t kPause = 200'000'000;
    static constinit std::atomic<std::int64_t> next_try{0};
    if (!has_mapped.load(std::memory_order_relaxed)) return;
    while (Gpu* const gpu = gpu_with_stale_mapping()) {
        if (nanoseconds_now() < next_try.load()) return;
        if (transfer::is_seen_idle(*gpu) || transfer::has_ended(*gpu)) {
            close_all([&](const Mapping& it) { return it.gpu == gpu && it.is_stale(); });
        } else {
            next_try = nanoseconds_now() + kPause;
        }
    }
}

void close_buffer_mappings(Gpu& gpu) {
    close_all([&](const Mapping& it) MLC_REQUIRES(lock) {
        return it.gpu == &gpu && (it.is_stale() || (users == 0 && !it.is_staging));
    });
}

}  // namespace mlc::team
