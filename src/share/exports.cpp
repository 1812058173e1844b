#include "share/exports.hpp"

#include <sys/eventfd.h>

#include <array>
#include <cinttypes>
#include <climits>

#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "base/sorted_table.hpp"
#include "cuda/describe.hpp"
#include "event/subscriptions.hpp"
#include "share/chunks.hpp"
#include "share/mirrors.hpp"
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

struct Reservation {
    Address key;
    std::size_t length;
    Stamp stamp;
    bool is_whole;  // else importers get only the chunks under some token, and it ends with those

    Range range() const { return Range::at(key, length); }
};

constinit SortedTable<Piece> pieces MLC_GUARDED_BY(lock);
constinit SortedTable<Reservation> reservations MLC_GUARDED_BY(lock);

constexpr Error kBoardIsFull{MLC_ERR_LIMIT, "too much is exported at once"};
constexpr Error kOverruns{MLC_ERR_RANGE_SPANS, "it runs out of its allocation or reservation"};

void forget_if_unused(Range reservation) MLC_REQUIRES(lock) {
    if (reservation.empty() || !pieces.overlapping(reservation).empty()) return;
    Reservation* const row =
        reservations.find(reservation.begin, [](const Reservation& one) { return !one.is_whole; });
    if (row != nullptr) reservations.erase(row);
}

void end_piece(Piece* piece) MLC_REQUIRES(lock) {
    const Range reservation = piece->reservation;
    withdraw(piece->stamp);
    pieces.erase(piece);
    forget_if_unused(reservation);
}

// The free of a block, in a slab that lives on, ends nothing.
void on_free(const mlc_event_t* event, void* /*arg*/) {
    const Range freed = Range::at(address_of(event->base), event->length);
    const Lock held(lock);
    for (Address address = freed.begin; address < freed.end;) {
        const std::span<Piece> under = pieces.overlapping({address, freed.end});
        if (under.empty()) break;
        address = under.front().range().end;
        if (event->info->origin != MLC_ORIGIN_POOL) end_piece(under.data());
    }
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

bool is_imported_chunk(const Allocation& found) MLC_EXCLUDES(lock) {
    if (found.origin != MLC_ORIGIN_VMM) return false;
    const Lock held(lock);
    return is_in_mirror(found.range.begin);
}

Error check_shareable(const Allocation& found) MLC_EXCLUDES(lock) {
    if (found.kind == MLC_KIND_UNKNOWN) return {MLC_ERR_DRIVER, "the driver cannot describe it"};
    if (found.kind != MLC_KIND_DEVICE) return {MLC_ERR_WRONG_KIND, "it is not device memory"};
    if (found.origin == MLC_ORIGIN_VMM && (found.capabilities & MLC_CAP_HANDLE_FD) == 0) {
        return {MLC_ERR_UNSUPPORTED, "its chunk was not made with the descriptor handle type"};
    }
    if (found.origin != MLC_ORIGIN_VMM && (found.capabilities & MLC_CAP_LEGACY_IPC) == 0) {
        return {MLC_ERR_UNSUPPORTED, "legacy IPC does not accept it"};
    }
    if (is_imported_chunk(found)) return {MLC_ERR_UNSUPPORTED, "it is another process's"};
    if (!will_raise_free_event(found)) return {MLC_ERR_UNSUPPORTED, "its free would go unseen"};
    return {};
}

// Asks the driver, since under zero-copy a record may be of a block and not of its slab.
Error describe_piece(const Allocation& found, Piece& piece) {
    piece = {found.range.begin, found.range.length(), random_stamp(), found.device, {}, {}};
    if (found.origin == MLC_ORIGIN_VMM) {
        piece.reservation = reservation_around(piece.key);
        if (piece.reservation.contains(found.range)) return {};
        return {MLC_ERR_UNSUPPORTED, "the driver does not name its reservation"};
    }
    const Allocation whole = cuda::describe(found.range.begin);
    if (whole.context == nullptr) return kRevoked;
    piece.key = whole.range.begin;
    piece.length = whole.range.length();
    const stream::ScopedContext scope(whole.context);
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
    if (row != nullptr && row->stamp == piece.stamp) end_piece(row);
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

// Nothing if the range has a gap.
std::optional<Stamp> stamp_of_chunks(Range range) MLC_REQUIRES(lock) {
    Stamp stamp = 0;
    Address next = range.begin;
    for (const Piece& piece : pieces.overlapping(range)) {
        if (!piece.range().contains(next)) return std::nullopt;
        stamp = stamp_of_object(piece.stamp, stamp);
        next = piece.range().end;
    }
    return next >= range.end ? std::optional(stamp) : std::nullopt;
}

Error export_chunks(Range range, const Piece& first, Token& token) MLC_EXCLUDES(lock) {
    const Range reservation = first.reservation;
    if (!reservation.contains(range)) return kOverruns;
    for (Piece piece = first; piece.range().end < range.end;) {
        const Error error = list_piece(piece.range().end, piece);
        if (error.status == MLC_ERR_WRONG_KIND) {
            return {MLC_ERR_RANGE_MIXED, "not all of it is mapped to device memory"};
        }
        if (error) return error;
    }

    const Lock held(lock);
    const std::optional<Stamp> chunks = stamp_of_chunks(range);
    if (!chunks) return kRevoked;
    const Reservation* row =
        reservations.find(reservation.begin, [](const Reservation& one) { return !one.is_whole; });
    if (row == nullptr) {
        row = reservations.insert({reservation.begin, reservation.length(), random_stamp(), false});
    }
    if (row == nullptr) return kOutOfMemory;
    token = {{own_identity(), Shape::kReservation, row->stamp, row->key, row->length},
             range.begin - row->key,
             range.length(),
             *chunks};
    return {};
}

Reservation* find_reservation(Address base, Stamp stamp) MLC_REQUIRES(lock) {
    return reservations.find(base, [&](const Reservation& one) { return one.stamp == stamp; });
}

// The stamp in the request is the importer's proof that it was given a token.
std::optional<Piece> piece_for(const Message& fetch) MLC_EXCLUDES(lock) {
    Address address = fetch.address;
    {
        const Lock held(lock);
        if (const Piece* const piece = pieces.find(fetch.base);
            piece != nullptr && piece->reservation.empty() && piece->stamp == fetch.stamp) {
            return *piece;
        }
        const Reservation* const reservation = find_reservation(fetch.base, fetch.stamp);
        if (reservation == nullptr) return std::nullopt;
        const auto listed = pieces.overlapping(reservation->range());
        if (address == kAnyAddress && !listed.empty()) address = listed.front().key;
        if (!reservation->range().contains(address)) return std::nullopt;
        if (const Piece* const piece = pieces.containing(address)) return *piece;
        if (!reservation->is_whole) return std::nullopt;
    }
    Piece piece{};
    if (list_piece(address, piece)) return std::nullopt;
    return piece;
}

// Serving a chunk takes a descriptor for the link and one for the chunk, and the driver needs some.
bool has_spare_descriptors() {
    std::array<Descriptor, 4> spares;
    for (Descriptor& spare : spares) spare = Descriptor(eventfd(0, EFD_CLOEXEC));
    return static_cast<bool>(spares.back());
}

Message refusal(Refusal why) {
    return {.type = Type::kRefused, .detail = static_cast<std::uint32_t>(why)};
}

}  // namespace

Error export_range(Range range, Token& token) {
    if (is_forked_child()) return kForked;
    Piece first{};
    if (const Error error = list_piece(range.begin, first)) return error;
    if (!first.reservation.empty()) return export_chunks(range, first, token);
    if (!track::look_up(range.begin).range.contains(range)) return kOverruns;
    const Lock held(lock);
    token = {{own_identity(), Shape::kAllocation, first.stamp, first.key, first.length},
             range.begin - first.key,
             range.length()};
    return {};
}

Error check_own_token(const Token& token) {
    const Source& source = token.source;
    const Lock held(lock);
    if (source.shape == Shape::kReservation) {
        const Range range = Range::at(source.base + token.offset, token.length);
        return stamp_of_chunks(range) == token.chunks ? Error{} : kRevoked;
    }
    const Piece* const piece = pieces.find(source.base);
    if (piece == nullptr || piece->stamp != source.stamp) return kRevoked;
    return piece->length == source.size
               ? Error{}
               : Error{MLC_ERR_INVALID_ARGUMENT, "it describes other memory"};
}

Error export_reservation(Range reservation, Stamp stamp, Address inside, Source& source) {
    Piece piece{};
    if (!listed_piece(inside) && !has_spare_descriptors()) {
        return system_failure("a chunk could not be exported");
    }
    if (const Error error = list_piece(inside, piece)) return error;
    const Lock held(lock);
    if (find_reservation(reservation.begin, stamp) == nullptr) {
        Reservation* const row =
            reservations.insert({reservation.begin, reservation.length(), stamp, true});
        if (row == nullptr) return kOutOfMemory;
        if (!post(stamp)) {
            reservations.erase(row);
            return kBoardIsFull;
        }
    }
    source = {own_identity(), Shape::kReservation, stamp, reservation.begin, reservation.length()};
    return {};
}

void end_reservation(Address base, Stamp stamp) {
    const Lock held(lock);
    if (Reservation* const row = find_reservation(base, stamp)) {
        reservations.erase(row);
        withdraw(stamp);
    }
}

// If the chunk is replaced meanwhile, the descriptor may be of its successor. But its stamp has
// then ended, which the importer checks after it has mapped the chunk.
void serve_fetch(const Request& request) {
    const std::optional<Piece> piece = piece_for(request.message);
    Descriptor descriptor;
    Message reply = refusal(Refusal::kUnknown);
    if (piece) {
        const bool is_chunk = !piece->reservation.empty();
        if (is_chunk) descriptor = export_chunk(piece->key, piece->device);
        reply = {.type = Type::kPiece,
                 .stamp = piece->stamp,
                 .address = piece->key,
                 .length = piece->length,
                 .handle = piece->handle};
        if (is_chunk && !descriptor) reply = refusal(Refusal::kExportFailed);
    }
    const Lock held(lock);
    answer(request, reply, descriptor.get());
}

}  // namespace mlc::share
