#include "track/groups.hpp"

#include <array>
#include <new>

#include "base/assert.hpp"
#include "base/hash.hpp"

namespace mlc::track {
namespace {

// A hash table, by owner or else by context. Groups with an unknown owner share one extra bucket.
constexpr unsigned kHashBits = 9;
constexpr std::size_t kUnknownOwners = std::size_t{1} << kHashBits;

constinit std::array<Group*, kUnknownOwners + 1> buckets MLC_GUARDED_BY(state_lock){};
constinit Group* spare_groups MLC_GUARDED_BY(state_lock) = nullptr;

std::size_t hash(const void* handle) {
    return address_of(handle) * kGoldenRatio >> (64 - kHashBits);
}

Group*& bucket_of(const GroupKey& key) MLC_REQUIRES(state_lock) {
    if (key.has_unknown_owner()) return buckets[kUnknownOwners];
    return buckets[hash(key.owner.handle != nullptr ? key.owner.handle : key.context)];
}

void* memory_for_a_group() MLC_REQUIRES(state_lock) {
    if (spare_groups != nullptr) return std::exchange(spare_groups, spare_groups->next);
    const arena::Offset offset = arena::take(sizeof(Group));
    return offset != 0 ? arena::at<void>(offset) : nullptr;
}

}  // namespace

GroupKey GroupKey::of(const Allocation& allocation, Owner owner) {
    return {owner.handle != nullptr ? owner : Owner{allocation.pool}, allocation.context,
            allocation.device, allocation.kind, allocation.origin};
}

bool GroupKey::has_unknown_owner() const {
    return owner.handle == nullptr && kind != MLC_KIND_PINNED &&
           (origin == MLC_ORIGIN_VARIABLE || origin == MLC_ORIGIN_EXTERNAL ||
            origin == MLC_ORIGIN_UNKNOWN);
}

Group* join_group(const GroupKey& key) {
    Group*& bucket = bucket_of(key);
    Group* group = bucket;
    while (group != nullptr && group->key != key) group = group->next;
    if (group == nullptr) {
        void* memory = memory_for_a_group();
        if (memory == nullptr) return nullptr;
        group = bucket = new (memory) Group{key, RecordList(), 0, bucket};
    }
    ++group->members;
    return group;
}

void leave_group(Group& group) {
    MLC_ASSERT(group.members > 0);
    if (--group.members > 0) return;
    MLC_ASSERT(group.live.first() == nullptr);
    Group** link = &bucket_of(group.key);
    while (*link != &group) link = &(*link)->next;
    *link = std::exchange(group.next, spare_groups);
    spare_groups = &group;
}

GroupSearch GroupSearch::everywhere() { return {0, kUnknownOwners + 1}; }
GroupSearch GroupSearch::near_owner(const void* handle) { return {hash(handle), hash(handle) + 1}; }
GroupSearch GroupSearch::near_unknown_owners() { return {kUnknownOwners, kUnknownOwners + 1}; }

Record* GroupSearch::next_live_record(Filter filter) {
    for (; bucket_ < end_; ++bucket_) {
        for (const Group* group = buckets[bucket_]; group != nullptr; group = group->next) {
            if (group->live.first() != nullptr && filter(group->key)) return group->live.first();
        }
    }
    return nullptr;
}

void GroupSearch::for_each(FunctionRef<void(Group&)> visit) const {
    for (std::size_t bucket = bucket_; bucket < end_; ++bucket) {
        for (Group* group = buckets[bucket]; group != nullptr; group = group->next) visit(*group);
    }
}

}  // namespace mlc::track
