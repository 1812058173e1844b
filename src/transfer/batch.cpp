#include "transfer/batch.hpp"

#include <bit>
#include <cstring>

#include "transfer/gpu_state.hpp"
#include "transfer/kernels/reduce.hpp"
#include "transfer/list_copy.hpp"

namespace mlc::transfer {
namespace {

using kernel::kDepth, kernel::kThreads;

constexpr std::int64_t kPageFaults = 2'000'000;  // nanoseconds

kernel::Divisor divisor_of(std::uint64_t value) {
    const std::uint64_t narrow = std::min(value, kernel::kNarrow);
    const std::uint32_t shift = std::bit_width(narrow - 1);
    const std::uint64_t multiplier = (((std::uint64_t{1} << shift) - narrow) << 32) / narrow + 1;
    return {value, static_cast<std::uint32_t>(multiplier), shift};
}

}  // namespace

std::size_t Batch::size() const {
    return offsetof(Parameters, words) + parameters_.count * sizeof(kernel::Move) +
           level_count_ * sizeof(kernel::Level);
}

bool Batch::has_room_for(const Part& part) const {
    const std::size_t levels = part.layout.levels().size() + 1;
    return size() + 2 * sizeof(kernel::Move) + levels * sizeof(kernel::Level) <= sizeof(Parameters);
}

void Batch::add_level(std::uint64_t count, std::int64_t stride) {
    const kernel::Level level{divisor_of(count), stride};
    std::memcpy(reinterpret_cast<char*>(&parameters_ + 1) - ++level_count_ * sizeof level, &level,
                sizeof level);
}

bool Batch::add(Gpu& gpu, Lane& lane, const Part& part, bool writes_beyond_gpu) {
    const layout::Layout& layout = part.layout;
    kernel::Move move{.spread = part.base + layout.offset(),
                      .first_level = level_count_,
                      .is_mirrored = part.is_mirrored};
    std::uint64_t inner_size = layout.inner_size();
    if (const layout::BlockList* list = layout.list()) {
        if (!point_at_list(gpu, lane, *list, move)) return false;
        if (move.form == kernel::Form::kOffsets) {
            add_level(inner_size / list->block_length, 0);
            inner_size = list->block_length;
        }
    }
    for (const layout::Level& level : layout.levels()) add_level(level.count, level.stride);
    move.level_count = level_count_ - move.first_level;

    // The widest units that both sides allow, and then single bytes for what is left.
    const Address spread = layout.is_contiguous() ? move.spread : layout.alignment(part.base);
    move.unit_shift = std::countr_zero(spread | part.packed | sizeof(kernel::Widest));
    move.packed = part.packed;
    move.first = part.begin >> move.unit_shift;
    move.units = part.length >> move.unit_shift;
    add_move(gpu, part, move, inner_size);

    const std::uint64_t done = move.units << move.unit_shift;
    move.unit_shift = 0;
    if (!part.is_mirrored) move.packed += done;
    move.first = part.begin + done;
    move.units = part.length - done;
    add_move(gpu, part, move, inner_size);

    const std::uint64_t bytes_per_nanosecond = part.is_managed ? 1 : 100;
    duration_ += static_cast<std::int64_t>(part.length / bytes_per_nanosecond) +
                 (part.is_managed ? kPageFaults : 0);
    parameters_.header.writes_beyond_gpu |= writes_beyond_gpu;
    return true;
}

void Batch::add_move(const Gpu& gpu, const Part& part, kernel::Move move,
                     std::uint64_t inner_size) {
    constexpr std::uint64_t kDeepTile = std::uint64_t{kThreads} * kDepth;
    if (move.units == 0) return;
    if (!part.layout.is_contiguous()) move.inner = divisor_of(inner_size >> move.unit_shift);

    // One thread block is quickest to end. One for each multiprocessor fills the bus to the host,
    // and four fill the GPU. More than that even out the end of a long move.
    const std::uint64_t processors = gpu.card.multiprocessors;
    const bool is_deep = move.units <= kDeepTile || move.units > processors * kThreads;
    move.tile = is_deep ? kDeepTile : kThreads;
    const std::uint64_t tiles = (move.units + move.tile - 1) / move.tile;
    const std::uint64_t on_device = std::clamp(tiles / 4, 4 * processors, 32 * processors);
    move.groups = std::min(tiles, part.is_packed_on_host ? processors : on_device);

    kernel::Header& header = parameters_.header;
    move.first_group = header.groups;
    header.groups += move.groups;
    std::memcpy(reinterpret_cast<char*>(parameters_.words) + parameters_.count++ * sizeof move,
                &move, sizeof move);
}

std::size_t Batch::finish(Direction direction) {
#define MLC_SIZE(name, Type) sizeof(kernel::Type),
    constexpr std::array kSizes{MLC_KERNELS(MLC_SIZE)};
#undef MLC_SIZE
    parameters_.packs = direction == Direction::kPack;
    std::size_t index = 0;
    while (kSizes[index] < size()) ++index;
    const std::size_t levels = level_count_ * sizeof(kernel::Level);
    char* const start = reinterpret_cast<char*>(&parameters_);
    std::memmove(start + kSizes[index] - levels, start + sizeof(Parameters) - levels, levels);
    return index;
}

void Batch::clear() {
    parameters_.header = {};
    parameters_.count = 0;
    level_count_ = 0;
    duration_ = 0;
}

}  // namespace mlc::transfer
