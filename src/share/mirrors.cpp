#include "share/mirrors.hpp"

#include <cinttypes>

#include "base/assert.hpp"
#include "base/log.hpp"
#include "base/shared.hpp"
#include "base/sorted_table.hpp"
#include "share/chunks.hpp"
#include "share/fetch.hpp"
#include "share/late_closes.hpp"

namespace mlc::share {
namespace {

using stream::calls;

struct Mirror {
    Address key;
    std::size_t length;
    LinkId link;
    Source source;
    cuda::Device device;
    bool for_transport;
    bool is_retired = false;  // a chunk that has ended is still open, and in the way of a new one
    unsigned transport_opens = 0;
    unsigned users = 0;  // threads that are at work on it; it is not freed meanwhile

    Range range() const { return Range::at(key, length); }
};

// Only the thread that put a chunk in a passing state takes it out of that.
enum class State { kMapping, kMapped, kUnmapping };

struct Chunk {
    Address key;
    std::size_t length;
    Stamp stamp;
    State state;
    unsigned opens = 0;  // by mlc_share_open

    Range range() const { return Range::at(key, length); }
};

constinit SortedTable<Mirror> mirrors MLC_GUARDED_BY(lock);
constinit SortedTable<Chunk> chunks MLC_GUARDED_BY(lock);
constinit Shared<bool> any_transport_mirror;

constexpr Error kInTheWay{MLC_ERR_LIMIT, "a chunk that has ended is still open"};
constexpr Error kStuck{MLC_ERR_IO, "another thread is stuck while it maps a chunk", ETIMEDOUT};

// Keeps a mirror from being freed, and has a copy of its row.
class Use {
  public:
    Use() = default;
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
        if (mirror_.key == 0) return;
        const Lock held(lock);
        --mirrors.find(mirror_.key)->users;
    }

    void begin(Mirror& row) MLC_REQUIRES(lock) {
        MLC_ASSERT(mirror_.key == 0);
        ++row.users;
        mirror_ = row;
    }
    const Mirror& operator*() const { return mirror_; }

  private:
    Mirror mirror_{};
};

Error find_or_reserve(LinkId link, const Source& source, bool for_transport, Use& use)
    MLC_EXCLUDES(lock) {
    cuda::Device device = 0;
    if (const cuda::Result result = calls().current_device(&device)) {
        return driver_failure("no context is current", result);
    }
    {
        const Lock held(lock);
        for (Mirror& row : mirrors) {
            if (row.link == link && row.source == source && row.device == device &&
                row.for_transport == for_transport && !row.is_retired) {
                use.begin(row);
                return {};
            }
        }
    }
    cuda::DevicePointer base = 0;
    if (const cuda::Result result = calls().reserve_addresses(&base, source.size, 0, 0, 0)) {
        return driver_failure("cannot reserve addresses for it", result);
    }
    MLC_DEBUG_LOG("share: %p mirrors %" PRIu64 " bytes at a peer's %p", pointer_to(base),
                  source.size, pointer_to(source.base));
    {
        const Lock held(lock);
        if (Mirror* row =
                mirrors.insert({base, source.size, link, source, device, for_transport})) {
            use.begin(*row);
            return {};
        }
    }
    calls().free_addresses(base, source.size);
    return kOutOfMemory;
}

bool is_live(const Mirror& mirror, const Chunk& chunk) MLC_REQUIRES(lock) {
    return standing_of(mirror.link, chunk.stamp) == Standing::kLive;
}

// For a chunk that the caller has put in kUnmapping.
void unmap(Range range) MLC_EXCLUDES(lock) {
    MLC_DEBUG_LOG("share: unmapping %zu bytes at %p", range.length(), pointer_to(range.begin));
    calls().unmap_chunks(range.begin, range.length());
    const Lock held(lock);
    chunks.erase(chunks.find(range.begin));
    wake_waiters();
}

bool is_settled(Range range) MLC_REQUIRES(lock) {
    return std::ranges::all_of(chunks.overlapping(range),
                               [](const Chunk& chunk) { return chunk.state == State::kMapped; });
}

// Removes the ended chunks from the range, and waits for those that other threads are moving. Then
// it calls `use` under the lock, with only live, mapped chunks in the range.
Error when_clear(const Mirror& mirror, Range range, Milliseconds limit, FunctionRef<void()> use)
    MLC_EXCLUDES(lock) {
    for (;;) {
        Chunk ended{};
        const auto act = [&]() MLC_REQUIRES(lock) {
            if (!is_settled(range)) return false;
            for (Chunk& chunk : chunks.overlapping(range)) {
                if (is_live(mirror, chunk)) continue;
                if (chunk.opens == 0) chunk.state = State::kUnmapping;
                ended = chunk;
                return true;
            }
            use();
            return true;
        };
        if (!wait_until(act, limit)) return kStuck;
        if (ended.key == 0) return {};
        if (ended.opens != 0) return kInTheWay;
        unmap(ended.range());
    }
}

// `address` is the exporter's.
Error fetch_and_map(const Mirror& mirror, Address address, Milliseconds limit) MLC_EXCLUDES(lock) {
    Answer answer;
    if (const Error error = fetch(mirror.link, mirror.source, address, limit, answer)) return error;
    const Message& piece = answer.message;
    const Chunk chunk{mirror.key + (piece.address - mirror.source.base), piece.length, piece.stamp,
                      State::kMapping};

    Error error;
    bool is_there = false;
    const auto claim = [&]() MLC_REQUIRES(lock) {
        const std::span<Chunk> others = chunks.overlapping(chunk.range());
        is_there = !others.empty();
        if (!is_live(mirror, chunk) || (is_there && others.front().range() != chunk.range())) {
            error = kRevoked;
        } else if (!is_there && chunks.insert(chunk) == nullptr) {
            error = kOutOfMemory;
        }
    };
    if (const Error not_clear = when_clear(mirror, chunk.range(), limit, claim)) return not_clear;
    if (error || is_there) return error;

    error = map_chunk(answer.descriptor.get(), chunk.range(), mirror.device);
    {
        const Lock held(lock);
        Chunk* const row = chunks.find(chunk.key);
        row->state = State::kMapped;
        if (error) chunks.erase(row);
        wake_waiters();
        if (error || is_live(mirror, chunk)) return error;
    }
    wake_thread();  // it may have looked for ended chunks while this one was passing
    return kRevoked;
}

Address first_gap(Range range) MLC_REQUIRES(lock) {
    Address next = range.begin;
    for (const Chunk& chunk : chunks.overlapping(range)) {
        if (chunk.range().contains(next)) next = chunk.range().end;
    }
    return next;
}

// Calls `use` under the lock, once live chunks cover all of the range.
Error fill(const Mirror& mirror, Range range, Milliseconds limit, FunctionRef<void()> use)
    MLC_EXCLUDES(lock) {
    for (Address gap = 0;;) {
        const auto look = [&]() MLC_REQUIRES(lock) {
            gap = first_gap(range);
            if (gap >= range.end) use();
        };
        if (const Error error = when_clear(mirror, range, limit, look)) return error;
        if (gap >= range.end) return {};
        const Address theirs = mirror.source.base + (gap - mirror.key);
        if (const Error error = fetch_and_map(mirror, theirs, limit)) return error;
    }
}

// A transport may still be copying from an exporter that has died.
bool can_go(const Mirror& mirror, const Chunk& chunk) MLC_REQUIRES(lock) {
    if (chunk.state != State::kMapped || chunk.opens != 0) return false;
    const Standing standing = standing_of(mirror.link, chunk.stamp);
    return standing == Standing::kEnded || mirror.is_retired ||
           (standing == Standing::kOrphaned && mirror.transport_opens == 0);
}

bool can_go(const Mirror& mirror) MLC_REQUIRES(lock) {
    return mirror.users == 0 && chunks.overlapping(mirror.range()).empty() &&
           (mirror.transport_opens == 0 ||
            standing_of(mirror.link, mirror.source.stamp) == Standing::kEnded);
}

// The first from `address` on.
Range claim_chunk_to_release(Address address) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    for (Chunk& chunk : chunks.from(address)) {
        if (!can_go(*mirrors.containing(chunk.key), chunk)) continue;
        chunk.state = State::kUnmapping;
        return chunk.range();
    }
    return {};
}

Range claim_mirror_to_release() MLC_EXCLUDES(lock) {
    const Lock held(lock);
    for (Mirror& mirror : mirrors) {
        if (!can_go(mirror) || !expect_late_closes(mirror.key, mirror.transport_opens)) continue;
        const Range range = mirror.range();
        mirrors.erase(&mirror);
        return range;
    }
    return {};
}

}  // namespace

Error open_chunks(LinkId link, const Token& token, Milliseconds limit, Address& address) {
    for (;;) {
        Use use;
        if (const Error error = find_or_reserve(link, token.source, false, use)) return error;
        const Range range = Range::at((*use).key + token.offset, token.length);
        Stamp stamp = 0;
        const Error error = fill(*use, range, limit, [&]() MLC_REQUIRES(lock) {
            const std::span<Chunk> under = chunks.overlapping(range);
            for (const Chunk& chunk : under) stamp = stamp_of_object(chunk.stamp, stamp);
            if (stamp != token.chunks) return;
            for (Chunk& chunk : under) ++chunk.opens;
        });
        if (error.cause != kInTheWay.cause) {
            address = range.begin;
            return !error && stamp != token.chunks ? kRevoked : error;
        }
        const Lock held(lock);
        mirrors.find((*use).key)->is_retired = true;
    }
}

void close_chunks(Range range) {
    bool any_can_go = false;
    {
        const Lock held(lock);
        for (Chunk& chunk : chunks.overlapping(range)) {
            --chunk.opens;
            any_can_go = any_can_go || can_go(*mirrors.containing(chunk.key), chunk);
        }
    }
    if (any_can_go) release_ended_chunks();
}

Error open_mirror(LinkId link, const Source& source, Milliseconds limit, Address& base) {
    Use use;
    if (const Error error = find_or_reserve(link, source, true, use)) return error;
    const bool is_empty = [&] {
        const Lock held(lock);
        return chunks.overlapping((*use).range()).empty();
    }();
    if (const Error error = is_empty ? fetch_and_map(*use, kAnyAddress, limit) : Error{}) {
        // The chunk that the exporter chose may have been another than the one to be sent.
        const Lock held(lock);
        if (error.status != MLC_ERR_STALE_HANDLE ||
            standing_of(link, source.stamp) != Standing::kLive) {
            return error;
        }
    }
    base = (*use).key;
    any_transport_mirror.store(true);
    const Lock held(lock);
    ++mirrors.find(base)->transport_opens;
    return {};
}

bool close_mirror(Address base) {
    Mirror* const mirror = mirrors.find(base);
    if (mirror == nullptr || mirror->transport_opens == 0) return false;
    --mirror->transport_opens;
    return true;
}

bool is_in_mirror(Address address) { return mirrors.containing(address) != nullptr; }

bool has_open_mirrors() { return any_transport_mirror.load(); }

Error update_mirror(Range range, Milliseconds limit) {
    Use use;
    {
        const Lock held(lock);
        Mirror* const mirror = mirrors.containing(range.begin);
        if (mirror == nullptr || mirror->transport_opens == 0) return {};
        if (range.length() > mirror->range().end - range.begin) {
            return {MLC_ERR_RANGE_SPANS, "the message runs out of its sender's reservation"};
        }
        // Otherwise its chunks would pass for ended, and be unmapped under earlier copies.
        if (standing_of(mirror->link, mirror->source.stamp) == Standing::kOrphaned) {
            return kExporterGone;
        }
        use.begin(*mirror);
    }
    return fill(*use, range, limit, [] {});
}

void release_ended_chunks() {
    for (Range range; !(range = claim_chunk_to_release(range.end)).empty();) unmap(range);
    for (Range range; !(range = claim_mirror_to_release()).empty();) {
        calls().free_addresses(range.begin, range.length());
    }
}

bool is_releasing_chunks() {
    return std::ranges::find(chunks, State::kUnmapping, &Chunk::state) != chunks.end();
}

}  // namespace mlc::share
