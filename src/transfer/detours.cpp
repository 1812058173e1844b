#include "transfer/detours.hpp"

#include <cstring>

#include "base/clock.hpp"
#include "transfer/engines.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/turns.hpp"

namespace mlc::transfer {

Address Detours::block_for(Gpu& gpu, cuda::Stream stream) {
    auto* const block = std::ranges::find_if(
        blocks_, [&](const Block& it) { return it.stream == stream || it.address == 0; });
    if (block == blocks_.end()) return 0;
    if (block->address == 0)
        *block = {stream, Staging::take(&gpu, Place::kPinned, kLongest).keep()};
    return block->address;
}

bool Detours::queue(Gpu& gpu, const WantedCopy& copy, cuda::Stream stream) {
    const auto& [to, from, size, target, source] = copy;
    constexpr std::int64_t kLeastCost = 10'000;
    constexpr std::size_t kBytesPerNanosecond = 16;
    const Lock held(lock_);
    if (!pacing_.takes_detour(nanoseconds_now(),
                              kLeastCost + static_cast<std::int64_t>(size / kBytesPerNanosecond)))
        return false;
    Engines engines(stream);
    if (source.kind == MLC_KIND_PINNED) return engines.copy(Direction::kUnpack, to, from, size);
    const Address block = block_for(gpu, stream);
    if (block == 0) return false;
    if (source.kind == MLC_KIND_DEVICE) {
        if (!engines.copy(Direction::kPack, from, block, size)) return false;
    } else {
        if (engines.query() != cuda::kSuccess) return false;  // the block may be in use
        std::memcpy(pointer_to(block), pointer_to(from), size);
    }
    return engines.copy(Direction::kUnpack, to, block, size);
}

bool queue_detour(const WantedCopy& copy, cuda::Stream stream) {
    const auto& [to, from, size, target, source] = copy;
    if (size < 2 || size > Detours::kLongest || target.kind != MLC_KIND_DEVICE ||
        stream::is_default(stream))
        return false;
    if (first_gpu() == nullptr) gpu_for(target);  // which claims the card
    const bool needs_turn = source.kind == MLC_KIND_DEVICE   ? source.device == target.device
                            : source.kind == MLC_KIND_PINNED ? size < Engines::kSmallestUpload
                                                             : source.kind == MLC_KIND_HOST;
    Gpu* const gpu = needs_turn && takes_turns() ? gpu_for(target) : nullptr;
    return gpu != nullptr && !stream::is_capturing(stream) &&
           gpu->detours.queue(*gpu, copy, stream);
}

}  // namespace mlc::transfer
