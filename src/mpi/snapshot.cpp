#include "mpi/snapshot.hpp"

#include <cstring>

namespace mlc::mpi {
namespace {

using transfer::Piece, transfer::Place, transfer::Staging;

constexpr std::uint64_t kMostBytes = 64 << 20;

// A receive is often posted for more than its allocation holds.
std::uint64_t readable_size(const Buffer& buffer, const Part& part) {
    if (!part.is_used()) return 0;
    const Range span = part.layout.span(part.base);
    const Range whole = transfer::range_of(buffer.allocation);
    if (part.is_read || whole.contains(span)) return part.layout.size();
    return whole.contains(span.begin) && part.layout.is_contiguous() ? whole.end - span.begin : 0;
}

}  // namespace

Snapshot::Snapshot(std::span<const Buffer* const> buffers) : buffers_(buffers) {
    std::uint64_t size = 0;
    for_each_piece([&](std::size_t /*buffer*/, const Piece& piece) { size += piece.length; });
    if (size == 0) return;
    bytes_ = Staging::take(transfer::gpu_for(buffers[0]->allocation), Place::kPinned, size);
    if (!bytes_) bytes_ = Staging::take(nullptr, Place::kPageable, size);
    is_whole_ = static_cast<bool>(bytes_);
    for_each_piece([&](std::size_t buffer, Piece piece) {
        transfer::Gpu* const gpu = transfer::gpu_for(buffers[buffer]->allocation);
        piece.packed += bytes_.address();
        piece.place = bytes_.place();
        is_whole_ = is_whole_ && gpu != nullptr &&
                    copy_and_wait(*gpu, transfer::Direction::kPack, {&piece, 1});
    });
}

void Snapshot::compare(const Snapshot& later,
                       FunctionRef<void(std::size_t, std::uint64_t)> differs) const {
    if (!is_whole_ || !later.is_whole_) return;
    std::size_t next = 0;  // the first buffer that has not been found to differ
    for_each_piece([&](std::size_t buffer, const Piece& piece) {
        const auto* before = static_cast<const char*>(pointer_to(bytes_.address() + piece.packed));
        const auto* after =
            static_cast<const char*>(pointer_to(later.bytes_.address() + piece.packed));
        if (buffer < next || std::memcmp(before, after, piece.length) == 0) return;
        const Part& part = *std::ranges::find(buffers_[buffer]->parts(), piece.layout,
                                              [](const Part& it) { return &it.layout; });
        differs(buffer,
                part.packed + (std::mismatch(before, before + piece.length, after).first - before));
        next = buffer + 1;
    });
}

void Snapshot::for_each_piece(FunctionRef<void(std::size_t, Piece)> visit) const {
    std::uint64_t at = 0;
    for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
        for (const Part& part : buffers_[buffer]->parts()) {
            const std::uint64_t length =
                std::min(readable_size(*buffers_[buffer], part), kMostBytes - at);
            if (length == 0) continue;
            visit(buffer, {part.base, &part.layout, length, at, Place::kPageable,
                           part.is_scattered && part.is_read});
            at += length;
        }
    }
}

}  // namespace mlc::mpi
