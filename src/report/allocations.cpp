#include "report/allocations.hpp"

#include "base/sorted_table.hpp"
#include "stack/owner.hpp"

namespace mlc::report {
namespace {

using stack::Owner, stack::owner_of;

struct Row {
    Address key;
    std::size_t length;
    SitedBuffer buffer;
};

constinit SortedTable<Row> allocations MLC_GUARDED_BY(state_lock);

// The innermost frame outside the CUDA runtime; or 0.
Address caller_in(const Site& site) {
    for (const Address frame : site.frames) {
        if (frame == 0 || owner_of(frame) != Owner::kRuntime) return frame;
    }
    return 0;
}

int add_python_line(void* base) {
    with_python_line([&](const ScriptLine& line) {
        const Lock lock(state_lock);
        SitedBuffer* const buffer = find_sited_buffer(address_of(base));
        if (buffer == nullptr) return;
        Site site = site_of(buffer->site);
        site.script = line;
        buffer->site = intern(site);
    });
    return 0;
}

}  // namespace

void note_allocation(const mlc_event_t& event) {
    const Range range = Range::at(address_of(event.base), event.length);
    if (event.type == MLC_EVENT_FREE) {
        const Lock lock(state_lock);
        Row* const row = allocations.find(range.begin);
        if (row != nullptr && row->buffer.allocation.id == event.info->id) allocations.erase(row);
        return;
    }
    const Site site = (event.flags & MLC_EVENT_FLAG_REPLAYED) == 0 ? current_site() : Site{};
    SitedBuffer buffer{cache::Allocation::from(*event.info), 0,
                       !site.empty() && is_transport(owner_of(caller_in(site)))};
    buffer.allocation.range = range;
    {
        const Lock lock(state_lock);
        buffer.site = intern(site);
        allocations.erase(allocations.overlapping(range));
        allocations.insert({range.begin, range.length(), buffer});
    }
    if (!site.empty() && !buffer.is_transports)
        call_from_python(add_python_line, pointer_to(range.begin));
}

SitedBuffer* find_sited_buffer(Address address) {
    Row* const row = allocations.containing(address);
    return row != nullptr ? &row->buffer : nullptr;
}

}  // namespace mlc::report
