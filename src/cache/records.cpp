#include "cache/records.hpp"

#include "base/assert.hpp"
#include "cache/host_map.hpp"
#include "cache/kind_table.hpp"

namespace mlc::cache {
namespace {

constinit Slab slab{sizeof(Record)};

}  // namespace

constinit Records records;

Record* Records::insert(const Allocation& allocation) {
    MLC_ASSERT(allocation.exists() && kMappable.contains(allocation.range));
    MLC_ASSERT(allocation.kind != MLC_KIND_UNKNOWN && first_within(allocation.range) == nullptr);
    if (!slab.reserve(1)) return nullptr;
    const arena::Offset offset = slab.take();
    Record& record = *arena::at<Record>(offset);
    record.set_range(allocation.range);
    record.id_.store(allocation.id);
    record.context_.store(allocation.context);
    record.place_.store({allocation.kind, allocation.device});
    record.traits_.store({allocation.origin, allocation.capabilities});
    record.visible_end_.store(allocation.range.end);
    record.attachment<std::array<std::byte, Record::kAttachmentBytes>>() = {};

    host_map.mark(allocation.range);
    if (map_.assign(allocation.range, Entry::of(record, 1))) {
        kind_table.add(allocation.range, allocation.kind);
        return &record;
    }
    host_map.refresh(allocation.range);
    slab.retire(offset);
    return nullptr;
}

void Records::hide(Record& record) {
    if (!record.is_visible()) return;
    kind_table.remove(record.range());
    record.visible_end_.store(record.begin());
}

void Records::show(Record& record) {
    MLC_ASSERT(at(record.range().begin) == &record);
    if (record.is_visible()) return;
    record.visible_end_.store(record.range().end);
    kind_table.add(record.range(), record.allocation().kind);
}

void Records::unlink(Record& record) {
    MLC_ASSERT(at(record.range().begin) == &record);
    hide(record);
    map_.replace(record, Entry());
    host_map.refresh(record.range());
}

void Records::destroy(Record& record) {
    MLC_ASSERT(records.at(record.range().begin) != &record);
    slab.retire(arena::offset_of(&record));
}

}  // namespace mlc::cache
