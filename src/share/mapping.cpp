#include "share/mapping.hpp"

#include <atomic>
#include <cinttypes>

#include "base/log.hpp"
#include "base/sorted_table.hpp"
#include "cuda/describe.hpp"
#include "share/chunks.hpp"
#include "stream/context.hpp"

namespace mlc::share {
namespace {

using stream::calls;

struct MappedPiece {
    std::uint64_t key;  // its mapping's serial
    Stamp stamp;
};

constinit SortedTable<MappedPiece> pieces MLC_GUARDED_BY(lock);
constinit std::atomic<std::uint64_t> last_serial{0};

std::span<MappedPiece> pieces_of(const Mapping& mapping) MLC_REQUIRES(lock) {
    return {pieces.from(mapping.serial).data(), pieces.from(mapping.serial + 1).data()};
}

void forget_pieces(const Mapping& mapping) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    pieces.erase(pieces_of(mapping));
}

// Asks for the piece that begins at `offset`, and believes only an answer that fits the token.
Error fetch(const Mapping& mapping, std::size_t offset, Answer& answer) MLC_EXCLUDES(lock) {
    const ExportedMemory& memory = mapping.memory;
    const Message request{.type = Type::kFetch,
                          .stamp = memory.first_piece,
                          .base = memory.base,
                          .address = memory.base + offset};
    if (const Error error = ask(mapping.link, request, answer)) return error;

    const Message& piece = answer.message;
    if (piece.type == Type::kRefused) {
        if (piece.refusal == Refusal::kUnknown) return kRevoked;
        return {MLC_ERR_DRIVER,
                "its exporter cannot export a chunk, and may have no descriptor left"};
    }
    const bool is_chunk = memory.backing == Backing::kChunks;
    if (piece.address != request.address || is_chunk != bool(answer.descriptor) ||
        (!is_chunk && piece.length != memory.size)) {
        return {MLC_ERR_INVALID_ARGUMENT, "its exporter describes other memory"};
    }
    if (piece.length > memory.size - offset) return kRevoked;  // a longer chunk has taken its place
    const Lock held(lock);
    return pieces.insert({mapping.serial, piece.stamp}) != nullptr ? Error{} : kOutOfMemory;
}

Error map_allocation(Mapping& mapping) MLC_EXCLUDES(lock) {
    Answer answer;
    if (const Error error = fetch(mapping, 0, answer)) return error;
    const stream::RelaxedCaptureMode relaxed;
    cuda::DevicePointer base = 0;
    const cuda::Result result =
        calls().open_ipc_handle(&base, answer.message.handle, cuda::kIpcLazyPeerAccess);
    if (result != cuda::kSuccess) return driver_failure("cannot map it", result);
    mapping.base = base;
    mapping.buffer_id = cuda::id_at(base);
    if (mapping.buffer_id != 0) return {};
    calls().close_ipc_handle(base);
    return {MLC_ERR_DRIVER, "the driver cannot describe its mapping"};
}

void unmap_chunks(const Mapping& mapping, std::size_t mapped) {
    if (mapped != 0) calls().unmap_chunks(mapping.base, mapped);
    calls().free_addresses(mapping.base, mapping.memory.size);
}

// Reserves addresses for these chunks alone. Their reservation may be terabytes long.
Error map_chunks(Mapping& mapping) MLC_EXCLUDES(lock) {
    const stream::RelaxedCaptureMode relaxed;
    cuda::DevicePointer base = 0;
    if (const cuda::Result result =
            calls().reserve_addresses(&base, mapping.memory.size, 0, 0, 0)) {
        return driver_failure("cannot reserve addresses for it", result);
    }
    mapping.base = base;
    for (std::size_t mapped = 0; mapped < mapping.memory.size;) {
        Answer answer;
        Error error = fetch(mapping, mapped, answer);
        const Range place = Range::at(base + mapped, answer.message.length);
        if (!error) error = map_chunk(answer.descriptor.get(), place, mapping.accessor.device);
        if (error) {
            unmap_chunks(mapping, mapped);
            return error;
        }
        mapped += place.length();
    }
    return {};
}

}  // namespace

Error current_accessor(Backing backing, Accessor& accessor) {
    if (backing == Backing::kChunks) {
        const cuda::Result result = calls().current_device(&accessor.device);
        return result == cuda::kSuccess ? Error{} : driver_failure("no context is current", result);
    }
    calls().current_context(&accessor.context);
    if (accessor.context != nullptr) return {};
    return {MLC_ERR_NO_CONTEXT, "no context is current"};
}

Error Mapping::map() {
    serial = ++last_serial;
    const bool is_chunks = memory.backing == Backing::kChunks;
    if (const Error error = is_chunks ? map_chunks(*this) : map_allocation(*this)) {
        forget_pieces(*this);
        const Lock held(lock);
        const Error ended = share::check_live(link, memory.first_piece);
        return ended ? ended : error;
    }
    MLC_DEBUG_LOG("share: %p maps %" PRIu64 " bytes at a peer's %p", pointer_to(base), memory.size,
                  pointer_to(memory.base));
    return {};
}

void Mapping::unmap() const {
    MLC_DEBUG_LOG("share: unmapping %p", pointer_to(base));
    forget_pieces(*this);
    if (memory.backing == Backing::kChunks) {
        const stream::RelaxedCaptureMode relaxed;
        unmap_chunks(*this, memory.size);
    } else if (!is_lost()) {
        const stream::ScopedContext scope(accessor.context);
        calls().close_ipc_handle(base);
    }
}

Error Mapping::check_live() const {
    Stamp all_pieces = 0;
    for (const MappedPiece& piece : pieces_of(*this)) {
        if (const Error error = share::check_live(link, piece.stamp)) return error;
        all_pieces = stamp_of_object(piece.stamp, all_pieces);
    }
    return all_pieces == memory.all_pieces ? Error{} : kRevoked;
}

bool Mapping::is_lost() const {
    return memory.backing == Backing::kAllocation && cuda::id_at(base) != buffer_id;
}

}  // namespace mlc::share
