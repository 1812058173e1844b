#include "cache/records.hpp"

namespace mlc::cache {
namespace {

constinit Slab slab{sizeof(Record)};

}  // namespace

constinit Records records;

Record* Records::insert(const Allocation& allocation) {
    if (!slab.reserve(1)) return nullptr;
    const arena::Offset offset = slab.take();
    Record& record = *arena::at<Record>(offset);
    record.set_range(allocation.range);
    record.id_.store(allocation.id);
    record.context_.store(allocation.context);
    record.traits_.store({static_cast<std::uint8_t>(allocation.kind),
                          static_cast<std::uint8_t>(allocation.origin),
                          static_cast<std::int16_t>(allocation.device), allocation.capabilities});
    record.state_ = State::kLive;
    record.owner = nullptr;
    record.told = 0;
    record.ticket = 0;
    record.reopened = 0;
    if (map_.assign(allocation.range, Entry::of(record, allocation.kind))) {
        return &record;
    }
    slab.retire(offset);
    return nullptr;
}

void Records::set_state(Record& record, State state) {
    const bool relabel = (record.state_ == State::kLive) != (state == State::kLive);
    record.state_ = state;
    if (!relabel) return;
    map_.replace(record, Entry::of(record, state == State::kLive ? record.allocation().kind : 0));
}

void Records::erase(Record& record) {
    map_.replace(record, Entry());
    slab.retire(arena::offset_of(&record));
}

}  // namespace mlc::cache
