#include "team/exports.hpp"

#include <optional>
#include <utility>

#include "base/mutex.hpp"
#include "config/options.hpp"
#include "team/mappings.hpp"
#include "team/segment.hpp"
#include "transfer/ipc.hpp"
#include "transfer/overrides.hpp"

namespace mlc::team {
namespace {

using transfer::Gpu;

constexpr std::uint32_t kSlots = std::tuple_size_v<decltype(Segment::exports)>;
constexpr std::uint32_t kSlotsForStaging = 32;

// What only the owner needs to know of an export.
struct Note {
    std::atomic<Gpu*> gpu;
    std::uint64_t size;  // zero for staging
};

constinit Mutex lock;  // for adding one
constinit std::array<Note, kSlots> notes{};
constinit std::atomic<std::uint32_t> slots_used{0};

constinit thread_local Gpu* freed_on = nullptr;

std::optional<std::uint32_t> slot_of(std::uint64_t id) {
    const Segment& segment = *own_segment();
    for (std::uint32_t slot = 0, used = slots_used.load(); slot < used; ++slot) {
        if (segment.exports[slot].id.load() == id) return slot;
    }
    return std::nullopt;
}

void on_free(const mlc_event_t* event, void* /*arg*/) {
    if (event->length <= transfer::kLargestPackedAllocation) return;
    if (const std::optional<std::uint32_t> slot = slot_of(event->info->id)) {
        freed_on = notes[*slot].gpu;
        own_segment()->exports[*slot].id = 0;
    }
}

// The other ranks are probably freeing theirs too, and may never reduce again. This free has just
// waited for the context, so closing adds no wait.
void after_free(FunctionRef<void()> free) {
    freed_on = nullptr;
    free();
    if (freed_on != nullptr) close_buffer_mappings(*std::exchange(freed_on, nullptr));
    close_stale_mappings();
}

// Freed buffers count for as long as they are mapped.
std::optional<std::uint32_t> free_slot(const Gpu& gpu, std::uint64_t size) MLC_REQUIRES(lock) {
    std::optional<std::uint32_t> found;
    std::uint64_t bytes = size;
    std::uint32_t buffers = 1;
    for (std::uint32_t slot = kSlots; slot-- > 0;) {
        const Export& entry = own_segment()->exports[slot];
        if (entry.id.load() == 0 && entry.mappings.load() == 0) {
            found = slot;
        } else if (notes[slot].size != 0) {
            bytes += notes[slot].size;
            ++buffers;
        }
    }
    const bool fits = size == 0 || (buffers <= kSlots - kSlotsForStaging &&
                                    bytes <= std::min<std::uint64_t>(options().staging_limit,
                                                                     card_of(gpu).memory / 16));
    return fits ? found : std::nullopt;
}

Location locate(Gpu& gpu, const mlc_info_t& allocation, Address address,
                std::uint64_t counted_size) {
    const Address base = address_of(allocation.base);
    if (allocation.id == 0) return {};
    if (const std::optional<std::uint32_t> known = slot_of(allocation.id))
        return {allocation.id, address - base, *known};

    static constinit std::atomic<bool> is_subscribed{false};
    if (!is_subscribed.exchange(true)) {
        const mlc_subscription_attr_t attr{sizeof attr, on_free, nullptr, MLC_EVENT_FREE, 0, 0};
        mlc_subscription_t subscription{};
        mlc_subscribe(&attr, &subscription);
    }
    cuda::IpcHandle handle{};
    if (!transfer::get_ipc_handle(gpu, base, handle)) return {};
    const Lock held(lock);
    std::optional<std::uint32_t> slot = slot_of(allocation.id);
    if (!slot) {
        slot = free_slot(gpu, counted_size);
        if (!slot) return {};
        notes[*slot].gpu = &gpu;
        notes[*slot].size = counted_size;
        own_segment()->exports[*slot].handle = handle;
        own_segment()->exports[*slot].id = allocation.id;
        slots_used = std::max(slots_used.load(), *slot + 1);
    }
    return {allocation.id, address - base, *slot};
}

}  // namespace

Location export_staging(Gpu& gpu, Address address) {
    mlc_info_t slab{.struct_size = sizeof slab};
    return mlc_query(pointer_to(address), 1, &slab) == MLC_OK ? locate(gpu, slab, address, 0)
                                                              : Location{};
}

// If a handle could repeat, a mapping of ours that has outlived its buffer would be given to a
// transport that opens the next one.
Location export_buffer(Gpu& gpu, const mlc_info_t& allocation, Address address) {
    const bool is_safe =
        allocation.length > transfer::kLargestPackedAllocation && transfer::wrap_frees(after_free);
    return is_safe ? locate(gpu, allocation, address, allocation.length) : Location{};
}

}  // namespace mlc::team
