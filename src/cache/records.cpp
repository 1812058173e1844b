#include "cache/records.hpp"

#include "base/assert.hpp"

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
    record.traits_.store({static_cast<std::uint8_t>(allocation.kind), true,
                          static_cast<std::uint8_t>(allocation.origin),
                          static_cast<std::int16_t>(allocation.device), allocation.capabilities});
    record.attachment<std::array<std::byte, Record::kAttachmentBytes>>() = {};
    if (map_.assign(allocation.range, Entry::of(record, allocation.kind))) {
        return &record;
    }
    slab.retire(offset);
    return nullptr;
}

void Records::hide(Record& record) {
    if (!record.is_visible()) return;
    record.set_visible(false);
    map_.replace(record, Entry::of(record, 0));
}

void Records::show(Record& record) {
    MLC_ASSERT(at(record.range().begin) == &record);
    if (record.is_visible()) return;
    record.set_visible(true);
    map_.replace(record, Entry::of(record, record.allocation().kind));
}

void Records::unlink(Record& record) {
    MLC_ASSERT(at(record.range().begin) == &record);
    record.set_visible(false);
    map_.replace(record, Entry());
}

void Records::destroy(Record& record) {
    MLC_ASSERT(records.at(record.range().begin) != &record);
    slab.retire(arena::offset_of(&record));
}

}  // namespace mlc::cache
