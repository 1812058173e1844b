// The driver calls that are under way: those that may free memory, and our own.
//
// The lock is not held during a driver call. These lists answer what that leaves open.
//
// Who finishes the job? A record that is not plainly live is held by one Call, and the events that
// it still owes are raised by that call's thread (finish_call.hpp).
//
// Is an answer still true? Had the buffer been freed since the driver described it, a record would
// outlive it for ever. So a Query notes every free that overlaps it in time.
//
// Whose turn is it? Driver 580 finds an allocation under its lock and describes it after letting
// go, so a description that overlaps the free reads freed memory, and can crash. A program rarely
// asks about what it is freeing, but a replay asks about every thread's buffers. So a free and a
// description of the same address enter the driver in the order in which they came. A teardown
// names no address: it waits for every description under way, and later ones wait for it.
#pragma once

#include <pthread.h>

#include "base/function_ref.hpp"
#include "cache/regions.hpp"
#include "track/backend.hpp"
#include "track/record.hpp"

namespace mlc::track {

// An entry of a list. It lives on its thread's stack.
struct InFlight {
    InFlight* newer = nullptr;
    InFlight* older = nullptr;
    pthread_t thread{};
    std::uint64_t turn = 0;  // its place in the queue for the driver; 0 if it has none
    Range range;             // what it frees, or asks about
};

// A hooked call that may free memory, or any other work that has records to settle.
class Call : private InFlight {
  public:
    enum class Type : std::uint8_t {
        kFree,     // the program knows that free handlers may run inside it
        kRelease,  // of a context reference; it becomes a free if it proves to be the last
        kOther,
    };

    constexpr explicit Call(Type type) : type_(type) {}

    // It is listed from `begin` to `end`, which finish_call does.
    void begin() MLC_REQUIRES(state_lock);
    void end() MLC_REQUIRES(state_lock);

    // For a free of known addresses, in this order. The second is optional: it saves the third from
    // taking the lock, where no handler has to run in between.
    void will_free(Range freed) MLC_REQUIRES(state_lock);
    void join_queue() MLC_REQUIRES(state_lock);
    void wait_for_turn() MLC_EXCLUDES(state_lock);

    // For a call that may free any allocation. With `bypass_cache`, no record is believed until the
    // call ends.
    void begin_teardown(bool bypass_cache) MLC_REQUIRES(state_lock);
    bool is_tearing_down() const MLC_REQUIRES(state_lock) { return tearing_down_; }
    bool bypasses_cache() const MLC_REQUIRES(state_lock) { return bypasses_cache_; }

    // For such a call, or one that may prove to be one, just before it goes to the driver.
    void exclude_descriptions() MLC_EXCLUDES(state_lock);

    // The driver has returned.
    void leave_driver() MLC_REQUIRES(state_lock);

    void hold(Record& record) MLC_REQUIRES(state_lock);
    void hold(cache::Region& expired) MLC_REQUIRES(state_lock);
    Record* first_record() const MLC_REQUIRES(state_lock) { return records_.first(); }
    cache::Region* take_expired_region() MLC_REQUIRES(state_lock);
    bool is_settled() const MLC_REQUIRES(state_lock) {
        return first_record() == nullptr && first_expired_ == nullptr;
    }

    // Counts the moments at which a record that it holds may have gone unseen. What the driver said
    // of one holds only if this has not moved since.
    unsigned disturbances() const MLC_REQUIRES(state_lock) { return disturbances_; }
    void disturb() MLC_REQUIRES(state_lock) { ++disturbances_; }

    // Whether another thread is making it.
    bool is_elsewhere() const MLC_REQUIRES(state_lock);
    Type type() const MLC_REQUIRES(state_lock) { return type_; }

    // An allocation has given up waiting for its late frees, so no other should try.
    bool is_stuck MLC_GUARDED_BY(state_lock) = false;

  private:
    friend struct Lists;

    RecordList records_{this};
    cache::Region* first_expired_ = nullptr;
    cache::Region* last_expired_ = nullptr;
    unsigned disturbances_ = 0;
    Type type_;
    bool must_wait_ = false;
    bool excludes_descriptions_ = false;
    bool tearing_down_ = false;
    bool bypasses_cache_ = false;
};

// Spans one description. The constructor returns when earlier frees of the address have ended.
class Query : private InFlight {
  public:
    explicit Query(Address address) MLC_EXCLUDES(state_lock);
    ~Query() MLC_EXCLUDES(state_lock);
    Query(const Query&) = delete;
    Query& operator=(const Query&) = delete;

    // Asks the driver. Memory that another thread's teardown could be freeing must wait for that,
    // and is of unknown kind if the wait runs out.
    Allocation describe(Hint hint = {}) MLC_EXCLUDES(state_lock);

    // Whether nothing in `found`, which holds the address, can have been freed since it began.
    bool is_still_true(Range found) const MLC_REQUIRES(state_lock) {
        return untouched_.contains(found);
    }

  private:
    friend struct Lists;

    // The widest range around the address that no free has been seen to reach.
    Range untouched_ = cache::kMappable;
    bool is_admitted_ = false;  // teardowns wait for it
};

// Spans our own pinning or unpinning of a range, with the decision to do so. The constructor
// returns when earlier ones that overlap it have ended.
class PinTurn : private InFlight {
  public:
    explicit PinTurn(Range pinned) MLC_EXCLUDES(state_lock);
    ~PinTurn() MLC_EXCLUDES(state_lock);
    PinTurn(const PinTurn&) = delete;
    PinTurn& operator=(const PinTurn&) = delete;
};

// Stands in for a free that no hook saw: it holds what that left behind, until a hooked call that
// may run free handlers takes it over.
Call& unclaimed() MLC_REQUIRES(state_lock);

// Whether `call` should take over what is unclaimed. An allocation does so only if its own thread
// left all of it: any other thread may be allocating under a lock that a free handler takes.
bool may_claim(const Call& call) MLC_REQUIRES(state_lock);
// A hint, without the lock.
bool has_unclaimed();

// Tells the queries of a free that took effect outside any call.
void note_freed(Range range) MLC_REQUIRES(state_lock);

// The driver is about to unmap `range`. Returns the call that answers for the live records there,
// if there are any.
Call& note_unmap(Range range, bool has_live_records) MLC_REQUIRES(state_lock);

// A teardown that has not yet come back from the driver, or null.
Call* teardown_in_driver() MLC_REQUIRES(state_lock);

// Another thread's call that may be freeing memory which it does not hold, or null. If that is a
// release, it becomes a teardown.
Call* teardown_elsewhere() MLC_REQUIRES(state_lock);

// With `unclaimed` last. The visitor may end the call that it is given.
void for_each_call(FunctionRef<void(Call&)> visit) MLC_REQUIRES(state_lock);

// For the child of a fork.
void forget_turns_of_other_threads() MLC_REQUIRES(state_lock);

}  // namespace mlc::track
