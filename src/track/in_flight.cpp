#include "track/in_flight.hpp"

#include <array>

#include "base/assert.hpp"
#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "track/lazy_records.hpp"
#include "track/mode.hpp"

namespace mlc::track {
namespace {

// Newest first. A free reads only the queries, of which there are usually none, so its cost does
// not grow with the number of threads that are freeing.
constinit InFlight* calls MLC_GUARDED_BY(state_lock) = nullptr;
constinit InFlight* queries MLC_GUARDED_BY(state_lock) = nullptr;
constinit InFlight* pin_turns MLC_GUARDED_BY(state_lock) = nullptr;
constinit std::uint64_t last_turn MLC_GUARDED_BY(state_lock) = 0;

constinit Call unclaimed_call{Call::Type::kOther};
constinit Isolated<bool> unclaimed_hint;

bool is_ours(const InFlight& entry) { return pthread_equal(entry.thread, pthread_self()) != 0; }

void link(InFlight*& list, InFlight& entry) {
    entry.thread = pthread_self();
    entry.older = std::exchange(list, &entry);
    if (entry.older != nullptr) entry.older->newer = &entry;
}

void unlink(InFlight*& list, InFlight& entry) {
    (entry.newer != nullptr ? entry.newer->older : list) = entry.older;
    if (entry.older != nullptr) entry.older->newer = entry.newer;
}

template <class Predicate>
InFlight* find(InFlight* list, const Predicate& matches) {
    while (list != nullptr && !matches(*list)) list = list->older;
    return list;
}

// A thread that comes back from within its own turn never waits: the others may be waiting for it.
bool must_wait(const InFlight& entry, InFlight* others) MLC_REQUIRES(state_lock) {
    const auto is_ahead = [&](const InFlight& other) {
        return other.turn != 0 && other.turn < entry.turn;
    };
    const auto clashes = [&](const InFlight& other) {
        return is_ahead(other) && other.range.overlaps(entry.range);
    };
    const auto encloses = [&](const InFlight& other) { return is_ahead(other) && is_ours(other); };
    return find(others, clashes) != nullptr &&
           std::ranges::none_of(std::array{others, calls, queries},
                                [&](InFlight* list) { return find(list, encloses) != nullptr; });
}

// A free can take as long as any kernel, and that kernel could be waiting for this thread. Going
// ahead in the end risks less than a hang does.
[[gnu::cold]] void await_turn(const InFlight& entry, InFlight* const* others)
    MLC_EXCLUDES(state_lock) {
    MLC_TRACE_LOG("%p: waiting for another thread's call", pointer_to(entry.range.begin));
    wait_for_a_while([&] {
        const Lock lock(state_lock);
        return !must_wait(entry, *others);
    });
}

}  // namespace

// Sees each entry as the Call or Query that it is.
struct Lists {
    static Call& call(InFlight& entry) { return static_cast<Call&>(entry); }
    static InFlight& entry(Call& call) { return call; }

    template <class Predicate>
    static Call* find_call(const Predicate& matches) MLC_REQUIRES(state_lock) {
        for (InFlight* each = calls; each != nullptr; each = each->older) {
            if (matches(call(*each))) return &call(*each);
        }
        return nullptr;
    }

    static void exclude(Query& query, Range freed) {
        const Address address = query.range.begin;
        if (freed.empty()) return;
        if (freed.end <= address) {
            query.untouched_.begin = std::max(query.untouched_.begin, freed.end);
        } else {
            query.untouched_.end = std::min(query.untouched_.end, freed.begin);
        }
    }

    static void tell_queries(Range freed) MLC_REQUIRES(state_lock) {
        for (InFlight* each = queries; each != nullptr; each = each->older) {
            exclude(static_cast<Query&>(*each), freed);
        }
    }

    static bool try_admit(Query& query) MLC_REQUIRES(state_lock) {
        query.is_admitted_ = find_call([](const Call& each) {
                                 return each.excludes_descriptions_ && !is_ours(each);
                             }) == nullptr;
        return query.is_admitted_;
    }

    static bool is_another_admitted() MLC_REQUIRES(state_lock) {
        return find(queries, [](const InFlight& each) {
                   return static_cast<const Query&>(each).is_admitted_ && !is_ours(each);
               }) != nullptr;
    }

    static void publish_bypass() MLC_REQUIRES(state_lock) {
        bypass_records(find_call([](const Call& each) { return each.bypasses_cache_; }) != nullptr);
    }

    // The unclaimed call's thread is the one that left all that it holds, or else none.
    static void note_unclaimed() MLC_REQUIRES(state_lock) {
        if (unclaimed_call.is_settled()) {
            unclaimed_call.thread = pthread_self();
        } else if (!is_ours(unclaimed_call)) {
            unclaimed_call.thread = {};
        }
        unclaimed_hint.store(true);
    }
};

void Call::begin() { link(calls, *this); }

void Call::end() {
    MLC_ASSERT(is_settled() && !tearing_down_);
    unlink(calls, *this);
    if (bypasses_cache_) Lists::publish_bypass();
}

void Call::will_free(Range freed) {
    MLC_ASSERT(type_ == Type::kFree);
    range = range.empty()
                ? freed
                : Range{std::min(range.begin, freed.begin), std::max(range.end, freed.end)};
    Lists::tell_queries(freed);
}

void Call::join_queue() {
    turn = ++last_turn;
    must_wait_ = must_wait(*this, queries);
}

void Call::wait_for_turn() {
    if (turn == 0) {  // only this thread writes it
        const Lock lock(state_lock);
        join_queue();
    }
    if (must_wait_) await_turn(*this, &queries);
}

void Call::begin_teardown(bool bypass_cache) {
    type_ = Type::kFree;
    tearing_down_ = true;
    will_free(cache::kMappable);
    bypasses_cache_ = bypass_cache;
    if (bypass_cache) bypass_records(true);
}

void Call::exclude_descriptions() {
    wait_for_a_while([&] {
        const Lock lock(state_lock);
        excludes_descriptions_ = true;
        return !Lists::is_another_admitted();
    });
}

void Call::leave_driver() {
    excludes_descriptions_ = false;
    turn = 0;
    range = {};
    if (!std::exchange(tearing_down_, false)) return;
    // The teardown did not see the records that other calls hold.
    for_each_call([](Call& other) MLC_REQUIRES(state_lock) { other.disturb(); });
}

void Call::hold(Record& record) {
    if (this == &unclaimed_call) Lists::note_unclaimed();
    records_.append(record);
}

void Call::hold(cache::Region& expired) {
    if (this == &unclaimed_call) Lists::note_unclaimed();
    expired.next_expired = nullptr;
    (first_expired_ != nullptr ? last_expired_->next_expired : first_expired_) = &expired;
    last_expired_ = &expired;
}

cache::Region* Call::take_expired_region() {
    if (first_expired_ == nullptr) return nullptr;
    return std::exchange(first_expired_, first_expired_->next_expired);
}

bool Call::is_elsewhere() const { return this != &unclaimed_call && !is_ours(*this); }

Query::Query(Address address) {
    range = Range::at(address, 1);
    if (mode().hooks == 0) {  // no free would be seen
        is_admitted_ = true;
        return;
    }
    {
        const Lock lock(state_lock);
        for (const InFlight* call = calls; call != nullptr; call = call->older) {
            Lists::exclude(*this, call->range);
        }
        link(queries, *this);
        turn = ++last_turn;
        if (!must_wait(*this, calls)) {
            Lists::try_admit(*this);
            return;
        }
    }
    await_turn(*this, &calls);
}

// Neither host memory nor a pool's own goes with a teardown, so those do not wait.
Allocation Query::describe(Hint hint) {
    const Address address = range.begin;
    const auto is_admitted = [&] {
        const Lock lock(state_lock);
        return Lists::try_admit(*this);
    };
    const auto is_in_pool = [&] {
        const Lock lock(state_lock);
        return hint.origin == MLC_ORIGIN_POOL || is_in_lazy_record(address);
    };
    if (!is_admitted_ && !is_admitted()) {
        if (backend::describe(address, {.type_only = true}).kind == MLC_KIND_HOST) return {};
        if (!is_in_pool() && !wait_for_a_while(is_admitted)) return {.kind = MLC_KIND_UNKNOWN};
    }
    return backend::describe(address, hint);
}

Query::~Query() {
    if (turn == 0) return;
    const Lock lock(state_lock);
    unlink(queries, *this);
}

PinTurn::PinTurn(Range pinned) {
    range = pinned;
    {
        const Lock lock(state_lock);
        link(pin_turns, *this);
        turn = ++last_turn;
        if (!must_wait(*this, pin_turns)) return;
    }
    await_turn(*this, &pin_turns);
}

PinTurn::~PinTurn() {
    const Lock lock(state_lock);
    unlink(pin_turns, *this);
}

Call& unclaimed() { return unclaimed_call; }

bool may_claim(const Call& call) {
    if (!unclaimed_hint.load()) return false;
    if (unclaimed_call.is_settled()) {
        unclaimed_hint.store(false);
        return false;
    }
    return call.type() == Call::Type::kFree || is_ours(Lists::entry(unclaimed_call));
}

bool has_unclaimed() { return unclaimed_hint.load(); }

void note_freed(Range range) { Lists::tell_queries(range); }

Call& note_unmap(Range range, bool has_live_records) {
    Lists::tell_queries(range);
    for_each_call([](Call& each) MLC_REQUIRES(state_lock) {
        if (each.type() == Call::Type::kRelease) each.disturb();
    });
    Call* call = Lists::find_call([](Call& each) { return is_ours(Lists::entry(each)); });
    // The driver may leave a teardown's unmapping to a thread of its own.
    if (call == nullptr && has_live_records) call = teardown_in_driver();
    if (call == nullptr && has_live_records) {
        call = Lists::find_call([](const Call& each) MLC_REQUIRES(state_lock) {
            return each.type() == Call::Type::kRelease;
        });
    }
    if (call == nullptr) return unclaimed_call;

    if (call->type() == Call::Type::kRelease) {
        MLC_TRACE_LOG("the release of a context unmaps memory, so it may be the last");
        call->begin_teardown(true);
    }
    return *call;
}

Call* teardown_in_driver() {
    return Lists::find_call([](const Call& each)
                                MLC_REQUIRES(state_lock) { return each.is_tearing_down(); });
}

Call* teardown_elsewhere() {
    Call* call = Lists::find_call([](const Call& each) MLC_REQUIRES(state_lock) {
        return each.is_elsewhere() && (each.is_tearing_down() || each.bypasses_cache());
    });
    if (call != nullptr) return call;
    call = Lists::find_call([](const Call& each) MLC_REQUIRES(state_lock) {
        return each.is_elsewhere() && each.type() == Call::Type::kRelease;
    });
    if (call != nullptr) {
        call->disturb();
        call->begin_teardown(true);
    }
    return call;
}

void for_each_call(FunctionRef<void(Call&)> visit) {
    for (InFlight* each = calls; each != nullptr;) {
        visit(Lists::call(*std::exchange(each, each->older)));
    }
    visit(unclaimed_call);
}

void forget_turns_of_other_threads() {
    for (InFlight** list : {&queries, &pin_turns}) {
        for (InFlight* each = *list; each != nullptr; each = each->older) {
            if (!is_ours(*each)) unlink(*list, *each);
        }
    }
}

}  // namespace mlc::track
