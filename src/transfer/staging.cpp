#include "transfer/staging.hpp"

#include <sys/mman.h>

#include <bit>
#include <utility>

#include "base/log.hpp"
#include "base/os.hpp"
#include "config/options.hpp"
#include "transfer/exports.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/ipc.hpp"
#include "transfer/overrides.hpp"

namespace mlc::transfer {
namespace {

using stream::calls;

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kAlignment = 256;
constexpr std::size_t kLargestBlock = std::size_t{1} << 56;

constexpr std::size_t kSmallestDeviceSlab = kLargestPackedAllocation + kAlignment;

// Pageable blocks keep their pages while they fit in this much. Others are mapped and unmapped.
constexpr std::size_t kPageableLimit = 4 * kFullSlab;
constinit Arena pageable_arena;

Arena& arena_of(Gpu* gpu, Place place) {
    if (place == Place::kPageable) return pageable_arena;
    return place == Place::kDevice ? gpu->device_arena : gpu->pinned_arena;
}

Address map_lazily(std::size_t size) {
    return address_of(os::map(0, size, PROT_READ | PROT_WRITE, MAP_NORESERVE));
}

std::size_t excess(std::size_t amount, std::size_t over) { return amount - std::min(amount, over); }

// How large a new slab may be, if it must have `size` bytes.
std::size_t room_for_slab(Gpu* gpu, Place place, std::size_t size) {
    if (place == Place::kPageable) {
        return size <= kFullSlab ? excess(kPageableLimit, pageable_arena.total()) : 0;
    }
    std::size_t taken = 0;
    for (Gpu* other = first_gpu(); other != nullptr; other = other->next.load()) {
        if (other->device == gpu->device && other->is_alive()) {
            taken += arena_of(other, place).total();
        }
    }
    const std::size_t room = excess(options().staging_limit, taken);
    if (place == Place::kPinned || room < size) return room;
    std::size_t free = 0;
    std::size_t card = 0;
    if (calls().memory_info(&free, &card) != cuda::kSuccess) return 0;
    const std::size_t share = card / 16;
    return std::min({room, excess(share, taken), excess(free, share)});
}

Arena::Block* take_from_new_slab(Gpu* gpu, Place place, std::size_t size) {
    Arena& arena = arena_of(gpu, place);
    const Lock lock(arena.growth);
    if (Arena::Block* block = arena.take(size)) return block;

    const std::size_t least = std::max(size, place == Place::kDevice ? kSmallestDeviceSlab : 0);
    const std::size_t room = align_down(room_for_slab(gpu, place, least), kAlignment);
    if (room < least) return nullptr;
    const std::size_t first = (place == Place::kPinned ? 8 : 32) * kMiB;  // pinning is slow
    const std::size_t mark = place == Place::kDevice ? kSlabMark : 0;
    const std::size_t usual =
        std::bit_ceil(std::max({excess(size, mark), excess(arena.total(), mark), first}));
    const std::size_t wanted =
        std::max(std::min(usual, kFullSlab) + mark, align_up(size, 2 * kMiB));
    std::optional<ExportFence> fence;
    if (place == Place::kDevice) fence.emplace();
    for (const std::size_t length : {std::min(wanted, room), least}) {
        const Address slab =
            place == Place::kPageable ? map_lazily(length) : allocate_for_good(place, length);
        if (slab == 0) continue;
        MLC_DEBUG_LOG("transfer: a new slab of %zu bytes at %p", length, pointer_to(slab));
        const Range range = Range::at(slab, length);
        if (!fence || !overlaps_export(range)) return arena.take_from_new(range, size);
        arena.take_from_new(range, length);  // it is never used, since its free would wait
        return nullptr;
    }
    return nullptr;
}

}  // namespace

Staging Staging::take(Gpu* gpu, Place place, std::size_t size) {
    Staging staging;
    if (place == Place::kPageable) gpu = nullptr;
    const bool is_usable = place == Place::kPageable ? !stream::calls_disabled_by_fork()
                                                     : gpu != nullptr && gpu->is_alive();
    if (!is_usable || size > kLargestBlock) return staging;
    staging.gpu_ = gpu;
    staging.place_ = place;
    staging.size_ = align_up(std::max<std::size_t>(size, 1), kAlignment);
    staging.block_ = arena_of(gpu, place).take(staging.size_);
    if (staging.block_ == nullptr) {
        std::optional<InContext> scope;
        if (gpu != nullptr && !scope.emplace(*gpu)) return staging;
        staging.block_ = take_from_new_slab(gpu, place, staging.size_);
        if (staging.block_ != nullptr && place == Place::kDevice) serve_transports();
    }
    if (staging.block_ != nullptr) {
        staging.address_ = staging.block_->range.begin;
    } else if (place == Place::kPageable) {
        staging.address_ = map_lazily(staging.size_);
    }
    return staging;
}

Staging::Staging(Staging&& other) noexcept { *this = std::move(other); }

Staging& Staging::operator=(Staging&& other) noexcept {
    if (this == &other) return *this;
    give_back();
    gpu_ = other.gpu_;
    block_ = other.block_;
    address_ = std::exchange(other.address_, 0);
    size_ = other.size_;
    place_ = other.place_;
    return *this;
}

Staging::~Staging() { give_back(); }

void Staging::give_back() {
    // A forked child may have inherited the arena's lock held.
    if (address_ == 0 || stream::calls_disabled_by_fork()) return;
    if (block_ != nullptr) {
        arena_of(gpu_, place_).give_back(*block_);
    } else {
        os::unmap(Range::at(address_, size_));
    }
}

bool Staging::is_alive() const { return address_ != 0 && (gpu_ == nullptr || gpu_->is_alive()); }

}  // namespace mlc::transfer
