#include "share/ipc_imports.hpp"

#include "base/log.hpp"
#include "base/shared.hpp"
#include "base/sorted_table.hpp"
#include "cuda/describe.hpp"
#include "share/fetch.hpp"
#include "share/late_closes.hpp"
#include "share/launch_gate.hpp"
#include "stream/capture.hpp"
#include "track/lookup.hpp"

namespace mlc::share {
namespace {

using stream::calls;

// The driver counts the opens of a handle in a context. A transport's row stands for `opens` of
// those, and one of the API's for `driver_opens`: more than one if threads raced to map it.
struct Import {
    Stamp key;
    Address base;
    std::uint64_t id;  // the mapping's own, which shows whether a reset has taken it
    cuda::Context context;
    LinkId link;  // of a transport's: 0 until some board lists the stamp
    bool for_transport;
    unsigned opens;
    unsigned driver_opens = 1;
    std::uint64_t size = 0;  // of the API's, as its exporter confirmed it

    bool is_same(const Import& other) const {
        return base == other.base && id == other.id && for_transport == other.for_transport;
    }
};

constinit SortedTable<Import> imports MLC_GUARDED_BY(lock);
constinit int closes_in_progress MLC_GUARDED_BY(lock) = 0;
constinit Shared<bool> some_had_to_stay;

cuda::Context current_context() {
    cuda::Context context = nullptr;
    calls().current_context(&context);
    return context;
}

Import* find_same(const Import& import) MLC_REQUIRES(lock) {
    return imports.find(import.key, [&](const Import& row) { return row.is_same(import); });
}

// A transport may still be about to copy from an exporter that has died.
bool can_go(Import& import) MLC_REQUIRES(lock) {
    if (import.link == 0) import.link = link_listing(import.key);
    const Standing standing = standing_of(import.link, import.key);
    return import.for_transport ? standing == Standing::kEnded
                                : standing != Standing::kLive && import.opens == 0;
}

// Takes it out of the table, and returns how many closes the driver needs for it.
unsigned claim(const Import& import) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    Import* const row = find_same(import);
    if (row == nullptr || !can_go(*row)) return 0;
    if (row->for_transport && !expect_late_closes(row->base, row->opens)) return 0;
    const unsigned closes = row->for_transport ? row->opens : row->driver_opens;
    imports.erase(row);
    ++closes_in_progress;
    return closes;
}

void close(const Import& import, bool is_mapped) MLC_EXCLUDES(lock) {
    const unsigned closes = claim(import);
    if (closes == 0) return;
    MLC_DEBUG_LOG("share: closing the import at %p", pointer_to(import.base));
    for (unsigned done = 0; is_mapped && done < closes; ++done) {
        calls().close_ipc_handle(import.base);
    }
    const Lock held(lock);
    --closes_in_progress;
    wake_waiters();
}

bool can_see_idleness() { return stream::has_context_events() && stream::hooks_see_streams(); }

// False if its context is busy.
bool try_close(const Import& import, Moment moment) MLC_EXCLUDES(lock) {
    // Even after a wait, another thread may have launched something since.
    std::optional<NoLaunch> no_launch;
    if (moment != Moment::kUrgent && can_see_idleness() && !no_launch.emplace()) return false;
    if (cuda::id_at(import.base) != import.id) {
        close(import, false);
        return true;
    }
    const bool was_waited_for = moment == Moment::kAfterWait && import.context == current_context();
    if (moment != Moment::kUrgent && !no_launch && !was_waited_for) return false;
    const stream::ScopedContext scope(import.context);
    if (!scope || (no_launch && !stream::current_context_is_idle())) return false;
    close(import, true);
    return true;
}

// Rows that follow `last` in the order of stamps and then of addresses.
std::optional<Import> next_that_can_go(const Import& last) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    std::optional<Import> next;
    for (Import& row : imports.from(last.key)) {
        if (next && row.key != next->key) break;
        const bool follows = row.key > last.key || row.base > last.base;
        if (follows && (!next || row.base < next->base) && can_go(row)) next = row;
    }
    return next;
}

// A reset takes the mappings of its context with it, and may leave the same context handle.
std::optional<Address> reopen(LinkId link, const Source& source, cuda::Context context)
    MLC_EXCLUDES(lock) {
    const auto is_wanted = [&](const Import& row) {
        return !row.for_transport && row.link == link && row.context == context &&
               row.size == source.size;
    };
    Import found{};
    {
        const Lock held(lock);
        Import* const row = imports.find(source.stamp, is_wanted);
        if (row == nullptr) return std::nullopt;
        ++row->opens;
        found = *row;
    }
    if (track::look_up(found.base).id == found.id) return found.base;
    const Lock held(lock);
    if (Import* const row = find_same(found)) imports.erase(row);
    return std::nullopt;
}

Error check_live(LinkId link, Stamp stamp) MLC_REQUIRES(lock) {
    const Standing standing = standing_of(link, stamp);
    if (standing == Standing::kLive) return {};
    return standing == Standing::kEnded ? kRevoked : kExporterGone;
}

cuda::Result open_handle(const cuda::IpcHandle& handle, cuda::DevicePointer& base) {
    cuda::Result result = calls().open_ipc_handle(&base, handle, cuda::kIpcLazyPeerAccess);
    if (result == cuda::kAlreadyMapped) {  // its predecessor's mapping is in the way
        release_ended_allocations(Moment::kUrgent);
        result = calls().open_ipc_handle(&base, handle, cuda::kIpcLazyPeerAccess);
    }
    return result;
}

}  // namespace

Error open_allocation(LinkId link, const Source& source, Milliseconds limit, Address& base) {
    {
        const Lock held(lock);
        if (const Error error = check_live(link, source.stamp)) return error;
    }
    const cuda::Context context = current_context();
    if (context == nullptr) return {MLC_ERR_NO_CONTEXT, "no context is current"};
    if (const std::optional<Address> known = reopen(link, source, context)) {
        base = *known;
        return {};
    }

    Answer answer;
    if (const Error error = fetch(link, source, source.base, limit, answer)) return error;
    if (stream::hooks_see_streams()) install_launch_gate(calls());
    cuda::DevicePointer mapped = 0;
    const stream::ScopedContext relaxed(context);
    const cuda::Result result = open_handle(answer.message.handle, mapped);
    const Import import{source.stamp, mapped, cuda::id_at(mapped), context, link, false, 1, 1,
                        source.size};
    Error error;
    {
        const Lock held(lock);
        error = check_live(link, source.stamp);
        if (result != cuda::kSuccess)
            return error ? error : driver_failure("cannot map it", result);
        if (Import* const row = find_same(import)) {
            ++row->opens;
            ++row->driver_opens;
            row->link = link;
        } else if (imports.insert(import) == nullptr) {
            return kOutOfMemory;
        }
    }
    if (error) close_allocation(source.stamp, import.id);
    base = mapped;
    return error;
}

void close_allocation(Stamp stamp, std::uint64_t id) {
    bool has_ended = false;
    {
        const Lock held(lock);
        Import* const row = imports.find(stamp, [&](const Import& one) {
            return !one.for_transport && one.id == id && one.opens != 0;
        });
        if (row == nullptr) return;  // a reset has taken it
        --row->opens;
        has_ended = can_go(*row);
    }
    // Where no context can be seen to be idle, the thread closes nothing. So the caller must, and
    // waits as it would in the driver's own close.
    const bool must_wait =
        !can_see_idleness() && (has_ended || has_ended_allocations()) && stream::NoCapture();
    if (!has_ended && !must_wait) return;
    if (release_ended_allocations(must_wait ? Moment::kAfterWait : Moment::kAny)) wake_thread();
}

void note_transport_import(Stamp stamp, Address base) {
    const Import import{stamp, base, cuda::id_at(base), current_context(), 0, true, 1};
    const Lock held(lock);
    Import* row = find_same(import);
    if (row != nullptr) {
        ++row->opens;
    } else if (import.id != 0 && import.context != nullptr) {
        imports.insert(import);  // without a row, it merely stays open as it would have
    }
}

void forget_transport_import(Address base) {
    Import* const row = std::ranges::find_if(
        imports, [&](const Import& one) { return one.for_transport && one.base == base; });
    if (row != imports.end() && --row->opens == 0) imports.erase(row);
}

bool release_ended_allocations(Moment moment) {
    bool some_stay = false;
    cuda::Context busy = nullptr;
    for (auto import = next_that_can_go({}); import; import = next_that_can_go(*import)) {
        if (import->context != busy && try_close(*import, moment)) continue;
        busy = import->context;
        some_stay = true;
    }
    some_had_to_stay.store(some_stay);
    return some_stay;
}

bool is_releasing_allocations() { return closes_in_progress != 0; }

bool has_ended_allocations() { return some_had_to_stay.load(); }

}  // namespace mlc::share
