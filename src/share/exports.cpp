#include "share/exports.hpp"

#include <cinttypes>
#include <climits>

#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "base/sorted_table.hpp"
#include "event/subscriptions.hpp"
#include "share/chunks.hpp"
#include "share/imports.hpp"
#include "share/service.hpp"
#include "stream/context.hpp"
#include "track/lookup.hpp"
#include "track/replay.hpp"

namespace mlc::share {
namespace {

using cache::Allocation;

// What one stamp on the board stands for: a whole allocation, or one chunk.
struct Piece {
    Address key;
    std::size_t length;
    Stamp stamp;
    cuda::Device device;
    Range reservation;  // empty for an allocation
    cuda::IpcHandle handle;

    Range range() const { return Range::at(key, length); }
};

constinit SortedTable<Piece> pieces MLC_GUARDED_BY(lock);

constexpr Error kBoardIsFull{MLC_ERR_LIMIT, "too much is exported at once"};
constexpr Error kOverruns{MLC_ERR_RANGE_SPANS, "it runs out of its allocation or reservation"};

void end_pieces(std::span<Piece> ended) MLC_REQUIRES(lock) {
    for (const Piece& piece : ended) withdraw(piece.stamp);
    pieces.erase(ended);
}

void on_free(const mlc_event_t* event, void* /*arg*/) {
    const Lock held(lock);
    end_pieces(pieces.overlapping(Range::at(address_of(event->base), event->length)));
}

Error watch_frees() {
    enum State { kNotYet, kSubscribing, kWatching };
    static constinit std::atomic<State> state{kNotYet};
    State seen = kNotYet;
    if (state.compare_exchange_strong(seen, kSubscribing)) {
        // Last, so that the other handlers can still use their tokens.
        const auto subscription =
            track::subscribe({.handler = on_free, .events = MLC_EVENT_FREE, .priority = INT_MAX});
        if (subscription) event::keep_to_the_end(*subscription);
        state.store(subscription ? kWatching : kNotYet);
    }
    wait_for_a_while([] { return state.load() != kSubscribing; });
    return state.load() == kWatching ? Error{} : Error{MLC_ERR_LIMIT, "no subscription is free"};
}

Error start_exporting() {
    if (const Error error = listen()) return error;
    if (const Error error = start_service()) return error;
    return watch_frees();
}

bool will_raise_free_event(const Allocation& found) {
    return (found.capabilities & MLC_CAP_CACHEABLE) != 0;
}

Error check_shareable(const Allocation& found) {
    if (found.kind == MLC_KIND_UNKNOWN) return {MLC_ERR_DRIVER, "the driver cannot describe it"};
    if (found.kind != MLC_KIND_DEVICE) return {MLC_ERR_WRONG_KIND, "it is not device memory"};
    if (found.origin == MLC_ORIGIN_VMM && (found.capabilities & MLC_CAP_HANDLE_FD) == 0) {
        return {MLC_ERR_UNSUPPORTED, "its chunk was not made with the descriptor handle type"};
    }
    if (found.origin != MLC_ORIGIN_VMM && (found.capabilities & MLC_CAP_LEGACY_IPC) == 0) {
        return {MLC_ERR_UNSUPPORTED, "legacy IPC does not accept it"};
    }
    if (!will_raise_free_event(found)) return {MLC_ERR_UNSUPPORTED, "its free would go unseen"};
    return {};
}

Error describe_piece(const Allocation& found, Piece& piece) MLC_EXCLUDES(lock) {
    piece = {found.range.begin, found.range.length(), random_stamp(), found.device, {}, {}};
    if (found.origin == MLC_ORIGIN_VMM) {
        if (is_imported_chunk(piece.key)) return {MLC_ERR_UNSUPPORTED, "it is another process's"};
        piece.reservation = reservation_around(piece.key);
        if (piece.reservation.contains(found.range)) return {};
        return {MLC_ERR_UNSUPPORTED, "the driver does not name its reservation"};
    }
    const stream::ScopedContext scope(found.context);
    const cuda::Result result = stream::calls().get_ipc_handle(&piece.handle, piece.key);
    return result == cuda::kSuccess ? Error{} : driver_failure("it has no IPC handle", result);
}

std::optional<Piece> listed_piece(Address address) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    const Piece* const piece = pieces.containing(address);
    return piece != nullptr ? std::optional(*piece) : std::nullopt;
}

void end_piece_if_listed(const Piece& piece) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    Piece* const row = pieces.find(piece.key);
    if (row != nullptr && row->stamp == piece.stamp) end_pieces({row, 1});
}

// Finds the piece at the address, and lists it if it is new.
Error list_piece(Address address, Piece& piece) MLC_EXCLUDES(lock) {
    const Allocation found = track::look_up(address);
    if (const Error error = check_shareable(found)) return error;
    if (const std::optional<Piece> known = listed_piece(address)) {
        piece = *known;
        return {};
    }
    if (const Error error = start_exporting()) return error;
    if (const Error error = describe_piece(found, piece)) return error;
    {
        const Lock held(lock);
        if (const auto others = pieces.overlapping(piece.range()); !others.empty()) {
            piece = others.front();  // another thread was quicker
            return piece.range().contains(address) ? Error{} : kRevoked;
        }
        Piece* const row = pieces.insert(piece);
        if (row == nullptr) return kOutOfMemory;
        if (!post(piece.stamp)) {
            pieces.erase(row);
            return kBoardIsFull;
        }
    }
    // A free that began meanwhile may have raised its event before the piece was there to be ended.
    const Allocation again = track::look_up(address);
    if (again.id != found.id || !will_raise_free_event(again)) {
        end_piece_if_listed(piece);
        return kRevoked;
    }
    MLC_DEBUG_LOG("share: exported %zu bytes at %p as %016" PRIx64, piece.length,
                  pointer_to(piece.key), piece.stamp);
    return {};
}

// The listed pieces under the range. Nothing if it has a gap.
std::optional<ExportedMemory> memory_under(Range range) MLC_REQUIRES(lock) {
    const std::span<Piece> under = pieces.overlapping(range);
    if (under.empty()) return std::nullopt;
    const Piece& first = under.front();
    ExportedMemory memory{
        .exporter = own_name(),
        .backing = first.reservation.empty() ? Backing::kAllocation : Backing::kChunks,
        .first_piece = first.stamp,
        .base = first.key};
    for (const Piece& piece : under) {
        if (piece.key != memory.base + memory.size) return std::nullopt;
        memory.all_pieces = stamp_of_object(piece.stamp, memory.all_pieces);
        memory.size += piece.length;
    }
    return memory.range().contains(range) ? std::optional(memory) : std::nullopt;
}

// The stamp in the request is the importer's proof that it was given a token.
std::optional<Piece> piece_for(const Message& fetch) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    const Piece* const first = pieces.find(fetch.base);
    const Piece* const wanted = pieces.find(fetch.address);
    if (first == nullptr || first->stamp != fetch.stamp || wanted == nullptr) return std::nullopt;
    if (wanted != first && !first->reservation.contains(wanted->range())) return std::nullopt;
    return *wanted;
}

}  // namespace

Error export_range(Range range, Token& token) {
    if (is_forked_child()) return kForked;
    Piece piece{};
    if (const Error error = list_piece(range.begin, piece)) return error;
    if (!piece.range().contains(range) && !piece.reservation.contains(range)) return kOverruns;
    while (piece.range().end < range.end) {
        const Error error = list_piece(piece.range().end, piece);
        if (error.status == MLC_ERR_WRONG_KIND) {
            return {MLC_ERR_RANGE_MIXED, "not all of it is mapped to device memory"};
        }
        if (error) return error;
    }
    const Lock held(lock);
    const std::optional<ExportedMemory> memory = memory_under(range);
    if (!memory) return kRevoked;
    token = {*memory, range.begin - memory->base, range.length()};
    return {};
}

Error check_own_export(const ExportedMemory& memory) {
    const Lock held(lock);
    return memory_under(memory.range()) == memory ? Error{} : kRevoked;
}

// If the chunk is replaced meanwhile, the descriptor may be of its successor. But its stamp has
// then ended, which the importer checks after it has mapped the chunk.
void serve_fetch(const Request& request) {
    const std::optional<Piece> piece = piece_for(request.message);
    const bool is_chunk = piece && !piece->reservation.empty();
    const Descriptor descriptor = is_chunk ? export_chunk(piece->key, piece->device) : Descriptor();
    Message reply{.type = Type::kRefused, .refusal = Refusal::kUnknown};
    if (is_chunk && !descriptor) {
        reply.refusal = Refusal::kExportFailed;
    } else if (piece) {
        reply = {.type = Type::kPiece,
                 .stamp = piece->stamp,
                 .address = piece->key,
                 .length = piece->length,
                 .handle = piece->handle};
    }
    const Lock held(lock);
    answer(request, reply, descriptor.get());
}

}  // namespace mlc::share
