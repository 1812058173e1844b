#include "transfer/exports.hpp"

#include "base/mutex.hpp"
#include "base/os.hpp"
#include "base/sorted_table.hpp"
#include "transfer/ipc.hpp"

namespace mlc::transfer {
namespace {

struct Export {
    Address key;
    std::size_t length;
};

constinit Mutex lock;
constinit SortedTable<Export> exports MLC_GUARDED_BY(lock);

// The driver maps and unmaps whole blocks.
constexpr std::size_t kBlock = kLargestPackedAllocation;

// Those of the next export, from `start` on; or none.
Range blocks_from(Address start) {
    const Lock held(lock);
    const std::span<Export> later = exports.overlapping({start, ~Address{0}});
    if (later.empty()) return {};
    return {std::max(start, align_down(later[0].key, kBlock)),
            align_up(later[0].key + later[0].length, kBlock)};
}

}  // namespace

void note_export(Range allocation) {
    const Lock held(lock);
    const std::span<Export> met = exports.overlapping(allocation);
    if (met.empty()) {
        exports.insert({allocation.begin, allocation.length()});
        return;
    }
    const Address begin = std::min(allocation.begin, met.front().key);
    const Address end = std::max(allocation.end, met.back().key + met.back().length);
    met.front() = {begin, end - begin};
    exports.erase(met.subspan(1));
}

bool overlaps_export(Range range) {
    const Lock held(lock);
    return !exports.overlapping(range).empty();
}

ExportFence::ExportFence() {
    const os::KeepErrno keep_errno;
    for (Range blocks = blocks_from(0); !blocks.empty(); blocks = blocks_from(blocks.end))
        hold(blocks);
}

ExportFence::~ExportFence() {
    for (const Range range : held_) os::unmap(range);
}

void ExportFence::hold(Range blocks) {
    if (void* const held = os::map(blocks.begin, blocks.length(), PROT_NONE, MAP_FIXED_NOREPLACE)) {
        const Range range = Range::at(address_of(held), blocks.length());
        if (!held_.add(range)) os::unmap(range);
        return;
    }
    const bool has_holes = msync(pointer_to(blocks.begin), blocks.length(), MS_ASYNC) != 0;
    if (!has_holes || blocks.length() == kBlock) return;
    const Address middle = blocks.begin + align_down(blocks.length() / 2, kBlock);
    hold({blocks.begin, middle});
    hold({middle, blocks.end});
}

}  // namespace mlc::transfer
