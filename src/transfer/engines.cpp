#include "transfer/engines.hpp"

#include <cstring>
#include <limits>

#include "transfer/gpu_state.hpp"
#include "transfer/turns.hpp"

namespace mlc::transfer {
namespace {

using cuda::kSuccess, layout::Block, layout::Level, stream::calls;

constexpr std::int64_t kLargestPitch = std::numeric_limits<std::int32_t>::max();

// Whether one call can copy a run or block all along the inmost level.
bool makes_rows(const layout::Layout& layout) {
    if (layout.levels().empty()) return false;
    const std::int64_t stride = layout.levels()[0].stride;
    return stride >= static_cast<std::int64_t>(layout.inner_size()) && stride <= kLargestPitch;
}

// Of a run or list, which is the `index`-th in the layout.
Address start_of(const Part& part, std::uint64_t index) {
    Address start = part.base + part.layout.offset();
    for (const Level& level : part.layout.levels()) {
        start += index % level.count * level.stride;
        index /= level.count;
    }
    return start;
}

// Visits the bytes of `rows` runs or lists, each from `begin` up to `end`.
bool for_each_block(const layout::Layout& layout, std::uint64_t begin, std::uint64_t end, Rows rows,
                    FunctionRef<bool(const Rows&)> visit) {
    const std::array<Block, 2> run{{{0, 0}, {0, layout.inner_size()}}};
    const std::span<const Block> blocks =
        layout.list() != nullptr ? layout.list()->blocks : std::span(run).first(1);
    const Address start = rows.spread;
    const Block* block = &*std::prev(std::ranges::upper_bound(blocks, begin, {}, &Block::packed));
    for (; begin < end; ++block) {
        rows.spread = start + block->offset + (begin - block->packed);
        rows.width = std::min(end, block[1].packed) - begin;
        if (rows.width != 0 && !visit(rows)) return false;
        rows.packed += rows.width;
        begin += rows.width;
    }
    return true;
}

bool for_each_row(const Rows& rows, FunctionRef<bool(const Rows&)> visit) {
    for (std::uint64_t row = 0; row < rows.count; ++row) {
        if (!visit({rows.spread + row * rows.spread_pitch, rows.packed + row * rows.packed_pitch,
                    rows.width})) {
            return false;
        }
    }
    return true;
}

// Keeps to one GPU's engines for as long as the runs do.
class RunCopier {
  public:
    explicit RunCopier(Direction direction) : direction_(direction) {}

    bool copy(Rows rows) {
        while (rows.width != 0) {
            if (!allocation_.contains(rows.spread) && !enter(rows.spread)) return false;
            const std::uint64_t extent = (rows.count - 1) * rows.spread_pitch + rows.width;
            const bool is_inside = allocation_.contains(Range::at(rows.spread, extent));
            if (rows.count > 1) {
                return is_inside && engines_ && is_on_gpu_
                           ? engines_->copy(direction_, rows)
                           : for_each_row(rows, [&](const Rows& row) { return copy(row); });
            }
            const std::uint64_t width = is_inside ? extent : allocation_.end - rows.spread;
            if (!is_on_gpu_) {
                const bool packs = direction_ == Direction::kPack;
                std::memcpy(pointer_to(packs ? rows.packed : rows.spread),
                            pointer_to(packs ? rows.spread : rows.packed), width);
            } else if (!engines_ ||
                       !engines_->copy(direction_, {rows.spread, rows.packed, width})) {
                return false;
            }
            rows = {rows.spread + width, rows.packed + width, rows.width - width};
        }
        return true;
    }

    bool wait() { return !engines_ || engines_->wait(); }

  private:
    bool enter(Address address) {
        constexpr std::size_t kSmallestPage = 4096;  // host memory has no bounds that we know
        const mlc_info_t info = describe(address);
        is_on_gpu_ = info.kind == MLC_KIND_DEVICE || info.kind == MLC_KIND_MANAGED;
        allocation_ = is_on_gpu_ ? range_of(info)
                                 : Range::at(align_down(address, kSmallestPage), kSmallestPage);
        if (!is_on_gpu_) return info.kind != MLC_KIND_UNKNOWN;
        Gpu* const gpu = gpu_for(info);
        if (gpu == nullptr || !allocation_.contains(address)) return false;
        if (info.kind == MLC_KIND_MANAGED && gpu->shares_managed_memory) is_on_gpu_ = false;
        if (!is_on_gpu_ || gpu == gpu_) return true;
        if (!wait()) return false;
        engines_.reset();
        if (!scope_.emplace(*gpu)) return false;
        gpu_ = gpu;
        engines_.emplace(gpu->lane_of_thread());
        return true;
    }

    Direction direction_;
    Range allocation_;
    bool is_on_gpu_ = false;
    Gpu* gpu_ = nullptr;
    std::optional<InContext> scope_;
    std::optional<Engines> engines_;
};

}  // namespace

bool for_each_rows(const Part& part, FunctionRef<bool(const Rows&)> visit) {
    const std::uint64_t inner = part.layout.inner_size();
    const std::uint64_t end = part.begin + part.length;
    for (std::uint64_t at = part.begin; at < end;) {
        const std::uint64_t index = at / inner;
        const std::uint64_t skipped = at % inner;
        const std::uint64_t taken = std::min(inner - skipped, end - at);
        Rows rows{start_of(part, index), part.packed + (at - part.begin), 0};
        if (taken == inner && makes_rows(part.layout)) {
            const Level level = part.layout.levels()[0];
            rows.count = std::min(level.count - index % level.count, (end - at) / inner);
            rows.spread_pitch = level.stride;
            rows.packed_pitch = inner;
        }
        if (!for_each_block(part.layout, skipped, skipped + taken, rows, visit)) return false;
        at += rows.count * taken;
    }
    return true;
}

std::int64_t time_on_engines(const Part& part) {
    constexpr std::uint64_t kPerCall = 3'000;
    constexpr std::uint64_t kBytesPerNanosecond = 10;
    constexpr std::uint64_t kLongest = 1'000'000'000;
    const layout::Layout& layout = part.layout;
    std::uint64_t calls = layout.list() != nullptr ? layout.list()->blocks.size() : 1;
    for (std::size_t i = 0; i < layout.levels().size(); ++i) {
        if (i != 0 || !makes_rows(layout)) calls *= layout.levels()[i].count;
    }
    const std::uint64_t time =
        std::min(calls, kLongest) * kPerCall + part.length / kBytesPerNanosecond;
    return static_cast<std::int64_t>(std::min(time, kLongest));
}

Engines::Engines(Lane& lane) : stream_(lane.engine_stream()) {}

bool Engines::copy(Direction direction, Address device, Address pinned, std::size_t size) {
    if (direction == Direction::kUnpack && size < kSmallestUpload && takes_turns()) {
        return upload_in_rows(device, pinned, size);
    }
    return copy_pageable(direction, device, pinned, size);
}

bool Engines::copy_pageable(Direction direction, Address device, Address host, std::size_t size) {
    if (stream_ == nullptr) return false;
    return (direction == Direction::kPack
                ? calls().copy_async(host, device, size, stream_)
                : calls().copy_async(device, host, size, stream_)) == kSuccess;
}

// An odd byte goes with the one before it.
bool Engines::upload_in_rows(Address device, Address pinned, std::size_t size) {
    const auto upload = [&](std::size_t at, std::size_t half) {
        return copy_2d(Direction::kUnpack, {device + at, pinned + at, half, 2, half, half}) ==
               kSuccess;
    };
    return (size > 1 && upload(0, size / 2) && (size % 2 == 0 || upload(size - 2, 1))) ||
           copy_pageable(Direction::kUnpack, device, pinned, size);
}

bool Engines::copy(Direction direction, const Rows& rows) {
    return (rows.count > 1 && copy_2d(direction, rows) == kSuccess) ||
           for_each_row(rows, [&](const Rows& row) {
               return copy_pageable(direction, row.spread, row.packed, row.width);
           });
}

cuda::Result Engines::copy_2d(Direction direction, const Rows& rows) {
    if (stream_ == nullptr) return cuda::kOutOfMemory;
    const cuda::Copy2D::Side spread{.device = rows.spread, .pitch = rows.spread_pitch};
    const cuda::Copy2D::Side packed{.device = rows.packed, .pitch = rows.packed_pitch};
    const bool packs = direction == Direction::kPack;
    const cuda::Copy2D copy{packs ? spread : packed, packs ? packed : spread, rows.width,
                            rows.count};
    return calls().copy_2d_async(&copy, stream_);
}

cuda::Result Engines::query() {
    return stream_ != nullptr ? calls().query_stream(stream_) : cuda::kOutOfMemory;
}

bool Engines::wait() {
    return stream_ != nullptr && calls().synchronize_stream(stream_) == kSuccess;
}

bool copy_run_by_run(Direction direction, const Part& part) {
    RunCopier copier(direction);
    const bool is_queued = for_each_rows(part, [&](const Rows& rows) { return copier.copy(rows); });
    return copier.wait() && is_queued;
}

}  // namespace mlc::transfer
