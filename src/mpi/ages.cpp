#include "mpi/ages.hpp"

#include <array>
#include <atomic>

#include "transfer/exports.hpp"
#include "transfer/gpu.hpp"

namespace mlc::mpi {
namespace {

constexpr std::uint64_t kLeastUses = 8;
constexpr std::uint64_t kLeftBehindForEachStep = 64 << 20;

// Ids count up, so their low bits spread live allocations evenly. Two that meet replace each other,
// and two threads may lose a count: either costs only some hops.
constexpr unsigned kIndexBits = 16;
constexpr std::uint64_t kEstablished = (1U << kIndexBits) - 1;
constinit std::array<std::atomic<std::uint64_t>, 1U << kIndexBits>
    uses{};  // under the id's high bits

constinit std::atomic<std::uint64_t> left_behind{0};

std::uint64_t uses_of(std::uint64_t id) {
    const std::uint64_t entry = uses[id % uses.size()].load(std::memory_order_relaxed);
    return entry >> kIndexBits == id >> kIndexBits ? entry & kEstablished : 0;
}

void set_uses(std::uint64_t id, std::uint64_t count) {
    uses[id % uses.size()].store((id & ~kEstablished) | count, std::memory_order_relaxed);
}

void on_free(const mlc_event_t* event, void* /*arg*/) {
    if (uses_of(event->info->id) == kEstablished) left_behind += event->length;
}

}  // namespace

Age note_use(const mlc_info_t& allocation) {
    const std::uint64_t before = uses_of(allocation.id);
    if (before == kEstablished) return Age::kEstablished;
    const std::uint64_t steps =
        left_behind.load(std::memory_order_relaxed) / kLeftBehindForEachStep;
    const bool is_due = (allocation.capabilities & MLC_CAP_LEGACY_IPC) != 0 &&
                        (before == 0 ? transfer::overlaps_export(transfer::range_of(allocation))
                                     : before >= kLeastUses * (1 + steps));
    if (is_due) {
        establish(allocation);
    } else {
        set_uses(allocation.id, std::min(before + 1, kEstablished - 1));
    }
    if (before == 0) return Age::kFirstUse;
    return is_due ? Age::kEstablished : Age::kNew;
}

bool is_established(const mlc_info_t& allocation) { return uses_of(allocation.id) == kEstablished; }

void establish(const mlc_info_t& allocation) {
    static constinit std::atomic<bool> is_subscribed{false};
    if (!is_subscribed.exchange(true)) {
        const mlc_subscription_attr_t attr{sizeof attr, on_free, nullptr, MLC_EVENT_FREE, 0, 0};
        mlc_subscription_t subscription{};
        mlc_subscribe(&attr, &subscription);
    }
    transfer::note_export(transfer::range_of(allocation));
    set_uses(allocation.id, kEstablished);
}

}  // namespace mlc::mpi
