// What this layer keeps with each record, and the lists that records are in.
#pragma once

#include <cstdint>

#include "cache/records.hpp"
#include "event/subscriptions.hpp"

namespace mlc::track {

using cache::Allocation;
using cache::Record;

// docs/dev/architecture.md draws these, and record_states.cpp has the edges between them.
enum class State : std::uint8_t {
    kNew,         // not yet in any list
    kLive,        // in its group's list
    kSampled,     // probably live: it is checked on behalf of its group, after a teardown
    kUnverified,  // possibly gone: it was unmapped, or a teardown may take it
    kFreeing,     // its free has been announced, and is under way
    kFreeQueued,  // freed in stream order; the driver lets go of it at some later, unseen moment
    kStale,       // gone, and that has not been announced
    kAnnouncing,  // gone, and the handlers of its late free are running
    kRemoved,
};

// Whether lookups answer from a record without asking the driver.
constexpr bool is_believed(State state) {
    return state == State::kLive || state == State::kSampled;
}

// Whether a call in flight holds the record, and must settle it before it returns.
constexpr bool is_held(State state) {
    return state == State::kSampled || state == State::kUnverified || state == State::kFreeing ||
           state == State::kStale || state == State::kAnnouncing;
}

// Whether no free of it has been announced, and it is not known to have gone.
constexpr bool may_be_live(State state) {
    return is_believed(state) || state == State::kUnverified;
}

// Whether its MLC_EVENT_FREE is still to come.
constexpr bool owes_free_event(State state) { return may_be_live(state) || state == State::kStale; }

class Call;
class RecordList;

struct Tracking {
    // The subscriptions that have been told of the allocation. Once the record has left the map,
    // where a replay would find it, those that are to hear of its free.
    event::Members told;
    RecordList* list;
    arena::Offset previous;
    arena::Offset next;
    arena::Offset group;
    std::uint16_t opens;  // of an import, which the driver counts: those that a hook saw
    State state;
    bool pinned_by_us;  // for MLC_REGION_PIN
};

inline Tracking& tracking(Record& record) MLC_REQUIRES(state_lock) {
    return record.attachment<Tracking>();
}
inline const Tracking& tracking(const Record& record) MLC_REQUIRES(state_lock) {
    return record.attachment<Tracking>();
}
inline State state_of(const Record& record) MLC_REQUIRES(state_lock) {
    return tracking(record).state;
}

// Records in the order in which they joined. A record is in at most one list: its group's, or that
// of the call which holds it.
class RecordList {
  public:
    constexpr explicit RecordList(Call* call = nullptr) : call_(call) {}
    RecordList(const RecordList&) = delete;
    RecordList& operator=(const RecordList&) = delete;

    // Null for a group's list.
    Call* call() const { return call_; }

    Record* first() const MLC_REQUIRES(state_lock) { return record_at(first_); }
    static Record* after(const Record& record) MLC_REQUIRES(state_lock) {
        return record_at(tracking(record).next);
    }

    void append(Record& record) MLC_REQUIRES(state_lock) {
        const arena::Offset offset = arena::offset_of(&record);
        Tracking& links = tracking(record);
        links.list = this;
        links.previous = last_;
        links.next = 0;
        (last_ != 0 ? tracking(*record_at(last_)).next : first_) = offset;
        last_ = offset;
    }

    void remove(Record& record) MLC_REQUIRES(state_lock) {
        Tracking& links = tracking(record);
        (links.previous != 0 ? tracking(*record_at(links.previous)).next : first_) = links.next;
        (links.next != 0 ? tracking(*record_at(links.next)).previous : last_) = links.previous;
        links.list = nullptr;
    }

  private:
    static Record* record_at(arena::Offset offset) {
        return offset != 0 ? arena::at<Record>(offset) : nullptr;
    }

    Call* call_;
    arena::Offset first_ = 0;
    arena::Offset last_ = 0;
};

// Null unless the record's state is a held one.
inline Call* holder_of(const Record& record) MLC_REQUIRES(state_lock) {
    const RecordList* list = tracking(record).list;
    return list != nullptr ? list->call() : nullptr;
}

// What the record at an address says, whatever its state. Without one, the id is 0. Takes no lock.
inline Allocation peek(Address address) {
    return cache::read([&] {
        const Record* record = cache::records.at(address);
        return record != nullptr ? record->allocation() : Allocation();
    });
}

// A stale record may have had to make way for a new allocation before its free was announced.
inline bool is_in_map(const Record& record) MLC_REQUIRES(state_lock) {
    return cache::records.at(record.range().begin) == &record;
}

// The record at an address, if it is still that of the allocation `id`.
inline Record* find_record(Address address, std::uint64_t id) MLC_REQUIRES(state_lock) {
    Record* record = cache::records.at(address);
    return record != nullptr && record->id() == id ? record : nullptr;
}

}  // namespace mlc::track
