#include "report/calls.hpp"

#include <algorithm>
#include <atomic>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "report/allocations.hpp"
#include "report/call_sites.hpp"
#include "report/collector.hpp"
#include "report/nvtx.hpp"
#include "report/timeline.hpp"
#include "report/transfers.hpp"
#include "stack/owner.hpp"

namespace mlc::report {
namespace {

constexpr std::size_t kMostBuffers = 3;

// Finds the rows of a list that only grows.
template <std::size_t kRows>
class Index {
  public:
    // Null if there is no such row, and the list has `limit` already.
    template <class Row, class Equal>
    Row* find_or_add(FixedVector<Row, kRows>& list, std::uint64_t key, const Row& fresh,
                     const Equal& is_equal, std::size_t limit = kRows) {
        for (std::size_t at = key * kGoldenRatio >> 32;; ++at) {
            std::uint16_t& place = places_[at % places_.size()];
            if (place == 0) {
                if (list.items().size() >= limit) return nullptr;
                list.add(fresh);
                place = list.items().size();
            }
            if (Row& row = list.items()[place - 1]; is_equal(row)) return &row;
        }
    }

  private:
    std::array<std::uint16_t, 2 * kRows> places_{};  // from 1
};

struct Use {
    BufferRow* row = nullptr;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
};
using Uses = std::array<Use, kMostBuffers>;

struct RequestRow {
    Request request = 0;
    Uses uses;
    bool is_persistent = false;
};

constinit Calls calls MLC_GUARDED_BY(state_lock);
constinit Index<Calls::kMostRows> call_index MLC_GUARDED_BY(state_lock);
constinit Index<Calls::kMostBufferRows> buffer_index MLC_GUARDED_BY(state_lock);
constinit std::atomic<std::uint64_t> spared_turns{0};

// MPIs use their handles again, so a row stays until another takes its place.
constinit std::array<std::array<RequestRow, 8>, 2048> requests MLC_GUARDED_BY(state_lock);

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_in_call = false;

// Each name keeps room for a row without a site.
CallRow& row_of(const char* name, SiteId site) MLC_REQUIRES(state_lock) {
    CallRow* const row = call_index.find_or_add(
        calls.by_site, address_of(name) << 16 | site, {name, site},
        [&](const CallRow& it) { return it.name == name && it.site == site; },
        Calls::kMostRows - (site != 0 ? Calls::kMostNames : 0));
    return row != nullptr ? *row : row_of(name, 0);
}

BufferRow* row_of(const CallRow& call, route::Choice choice, Source source)
    MLC_REQUIRES(state_lock) {
    const auto place = static_cast<std::uint16_t>(&call - calls.by_site.items().data());
    return buffer_index.find_or_add(calls.buffers, std::uint64_t{place} << 16 | source.site,
                                    {place, choice, source}, [&](const BufferRow& it) {
                                        return it.call == place && it.choice == choice &&
                                               it.source == source;
                                    });
}

// Its own if it has one.
RequestRow& row_of(Request request) MLC_REQUIRES(state_lock) {
    auto& set = requests[(request * kGoldenRatio >> 32) % requests.size()];
    auto* const found = std::ranges::find_if(
        set, [&](const RequestRow& it) { return it.request == request || it.request == 0; });
    return found != set.end() ? *found : set[request / 8 % set.size()];
}

template <class Visit>
void for_each_known(std::span<const Request> handles, const Visit& visit) MLC_REQUIRES(state_lock) {
    for (const Request handle : handles) {
        if (const RequestRow& row = row_of(handle); row.request == handle) visit(row);
    }
}

// Returns the size of the call: what it sends, or else what it receives.
std::uint64_t count_uses(const Uses& uses) {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    for (const Use& use : uses) {
        sent += use.sent;
        received += use.received;
        if (use.row == nullptr) continue;
        ++use.row->count;
        use.row->sent += use.sent;
        use.row->received += use.received;
    }
    return sent != 0 ? sent : received;
}

void share_out(std::uint64_t nanoseconds, const Uses& uses) {
    const auto sharers = std::ranges::count_if(uses, [](const Use& it) { return it.row; });
    for (const Use& use : uses) {
        if (use.row != nullptr) use.row->nanoseconds += nanoseconds / sharers;
    }
}

bool is_changed(const Uses& uses) {
    return std::ranges::any_of(uses, [](const Use& it) {
        return it.row != nullptr && it.row->choice.way != route::Way::kDirect;
    });
}

// A loop of polls would fill the timeline.
bool is_idle_poll(std::string_view name, std::uint64_t nanoseconds) {
    constexpr std::uint64_t kLongestIdle = 10'000;
    constexpr std::array kPolls{"Test", "Iprobe", "Improbe", "Request_get_status", "Win_test"};
    return nanoseconds < kLongestIdle &&
           std::ranges::any_of(kPolls, [&](const char* poll) { return has_prefix(name, poll); });
}

}  // namespace

TimedCall::TimedCall(const char* name, const void* caller) : name_(name) {
    is_in_call = true;
    if (is_collecting()) site_ = site_of_call(address_of(caller));
    nvtx::push("MPI_", name);
    start_ = nanoseconds_now();
}

bool TimedCall::is_open() { return is_in_call; }

// An error handler may have left the last call by longjmp or an exception.
bool TimedCall::is_nested(const void* caller) {
    return is_in_call && stack::owner_of(address_of(caller)) != stack::Owner::kProgram;
}

void TimedCall::stop() {
    const std::int64_t duration = nanoseconds_now() - start_;
    nanoseconds_ = duration;
    nvtx::pop();
    if (has_timeline() && !is_idle_poll(name_, duration))
        add_to_timeline({full_name(name_).c_str(), "call", start_, duration});
    site_ = site_in_script(site_);
    is_in_call = false;
}

void TimedCall::record(const Deeds& deeds) const {
    if (!is_collecting()) return;
    std::array<Name, kMostBuffers> regions;  // NOLINT(*-member-init): set for each GPU buffer
    for (std::size_t at = 0; const Passed& buffer : deeds.buffers) {
        if (buffer.address != 0) regions[at] = region_name_at(Range::at(buffer.address, 1));
        ++at;
    }

    const Lock lock(state_lock);
    CallRow& call = row_of(name_, site_);
    Uses uses;
    for (std::size_t at = 0; const Passed& buffer : deeds.buffers) {
        if (buffer.sent + buffer.received != 0) {
            const Source source =
                buffer.address != 0 ? source_of(buffer.address, regions[at]) : Source{};
            uses[at] = {row_of(call, buffer.choice, source), buffer.sent, buffer.received};
        }
        ++at;
    }
    if (deeds.request != 0) row_of(deeds.request) = {deeds.request, uses, deeds.is_persistent};
    std::uint64_t bytes = deeds.is_persistent ? 0 : count_uses(uses);
    bool has_changed = is_changed(uses);
    share_out(nanoseconds_, uses);
    for_each_known(deeds.started, [&](const RequestRow& it) {
        if (!it.is_persistent) return;  // an old row, and a request without buffers
        bytes += count_uses(it.uses);
        has_changed = has_changed || is_changed(it.uses);
    });
    for (const std::span<const Request> handles : {deeds.started, deeds.awaited})
        for_each_known(handles, [&](const RequestRow& it) {
            share_out(nanoseconds_ / handles.size(), it.uses);
        });

    const CallRow one{name_, site_, 1, bytes, bytes, bytes, nanoseconds_};
    call.add(one);
    if (deeds.takes_turns) calls.in_turns.add(one);
    calls.changed += has_changed ? 1 : 0;
}

void note_unsynchronized(const char* call, SiteId site, Address buffer, std::uint64_t byte) {
    site = site_in_script(site);
    const Lock lock(state_lock);
    auto& found = row_of(call, site).unsynchronized;
    const SitedBuffer* const sited = find_sited_buffer(buffer);
    if (found.count++ == 0) found = {1, sited != nullptr ? sited->site : SiteId{}, byte};
}

void note_freed_request(Request request) {
    const Lock lock(state_lock);
    if (RequestRow& row = row_of(request); row.request == request) row = {request};
}

void count_spared_turn() {
    if (is_collecting()) spared_turns.fetch_add(1, std::memory_order_relaxed);
}

void copy_calls(Calls& copy) {
    for (const CallRow& row : calls.by_site.items()) {
        copy.by_site.add(row);
        copy.total.add(row);
        const auto names = copy.by_name.items();
        const auto known = std::ranges::find(names, row.name, &CallRow::name);
        (known != names.end() ? &*known : copy.by_name.add({row.name}))->add(row);
    }
    std::ranges::sort(copy.by_name.items(), std::ranges::greater(), &CallRow::nanoseconds);
    for (const BufferRow& row : calls.buffers.items()) copy.buffers.add(row);
    copy.in_turns = calls.in_turns;
    copy.is_routed = routing_status() == stack::Status::kInEffect;
    copy.changed = copy.is_routed ? calls.changed : 0;
    copy.spared_turns = spared_turns;
}

void Calls::for_each_way(const CallRow& call, FunctionRef<void(const BufferRow&)> visit) const {
    FixedVector<BufferRow, 16> sums;
    for (const BufferRow& row : buffers.items()) {
        if (&by_site.items()[row.call] != &call || row.count == 0) continue;
        const auto known = std::ranges::find(sums.items(), choice_of(row), &BufferRow::choice);
        BufferRow* const sum =
            known != sums.items().end() ? &*known : sums.add({row.call, choice_of(row)});
        if (sum == nullptr) continue;
        sum->count += row.count;
        sum->sent += row.sent;
        sum->received += row.received;
    }
    for (const BufferRow& sum : sums.items()) visit(sum);
}

}  // namespace mlc::report
