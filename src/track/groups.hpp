// Records that a teardown treats alike. A teardown finds its records through their groups, so its
// cost does not grow with the number of other live buffers.
#pragma once

#include "base/function_ref.hpp"
#include "track/record.hpp"

namespace mlc::track {

// The module, library, graphics resource or pool that an allocation belongs to, if that is known.
struct Owner {
    void* handle = nullptr;
    bool is_module = false;  // a module may be part of a library, and then ends with it

    friend bool operator==(Owner, Owner) = default;
};

struct GroupKey {
    Owner owner;
    void* context;
    int device;
    mlc_kind_t kind;
    mlc_origin_t origin;

    static GroupKey of(const Allocation& allocation, Owner owner);

    // Each of these may belong to a different module or resource. In every other group, a teardown
    // ends all the allocations or none.
    bool has_unknown_owner() const;

    friend bool operator==(const GroupKey&, const GroupKey&) = default;
};

struct Group {
    GroupKey key;
    RecordList live;          // oldest first
    std::size_t members = 0;  // in every state
    Group* next = nullptr;    // in its bucket
};

// Finds or makes a group, and counts one more member. Null when memory runs out.
Group* join_group(const GroupKey& key) MLC_REQUIRES(state_lock);
void leave_group(Group& group) MLC_REQUIRES(state_lock);

inline Group& group_of(const Record& record) MLC_REQUIRES(state_lock) {
    return *arena::at<Group>(tracking(record).group);
}

// A walk over some groups. The lock may be released between its steps.
class GroupSearch {
  public:
    using Filter = FunctionRef<bool(const GroupKey&)>;

    static GroupSearch everywhere();
    // These two pass some other groups too, so the filter must still test for what is wanted.
    static GroupSearch near_owner(const void* handle);
    static GroupSearch near_unknown_owners();

    // A live record of a group that passes the filter. The same one comes up until it has left
    // that state.
    Record* next_live_record(Filter filter) MLC_REQUIRES(state_lock);

    // The visitor may change the state of records, but not remove them.
    void for_each(FunctionRef<void(Group&)> visit) const MLC_REQUIRES(state_lock);

  private:
    GroupSearch(std::size_t bucket, std::size_t end) : bucket_(bucket), end_(end) {}

    std::size_t bucket_;
    std::size_t end_;
};

}  // namespace mlc::track
