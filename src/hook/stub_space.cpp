#include "hook/stub_space.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/os.hpp"
#include "base/proc_maps.hpp"
#include "hook/arch.hpp"

namespace mlc::hook {
namespace {

// Stay away from address 0, so that null pointers still fault, and from the end of the address
// space.
constexpr Address kMargin = Address{1} << 20;
constexpr Range kUsable = {kMargin, (Address{1} << arch::kAddressBits) - kMargin};

// Left free above the heap and below the main stack.
constexpr std::size_t kGrowthMargin = std::size_t{1} << 30;

// Another thread may map a gap after we find it and before we map it.
constexpr int kAttempts = 64;

constexpr std::size_t kBlockSize = 64 * arch::kStubSize;

std::size_t distance(Address one, Address other) {
    return std::max(one, other) - std::min(one, other);
}

// The unmapped pages closest to `near`, but at least `least` from it, that hold a stub beginning
// within `reach`.
std::optional<Range> find_gap(Range reach, Address near, std::size_t least) {
    const std::size_t page = os::page_size();
    const Range wanted = {align_down(reach.begin, page),
                          align_up(reach.end - 1 + arch::kStubSize, page)};
    std::optional<Range> best;
    const auto consider = [&](Range gap) {
        if (gap.empty()) return;
        // An emulator lists mappings in its host's pages.
        gap = {align_up(gap.begin, page), align_down(gap.end, page)};
        gap = gap.clipped_to(kUsable).clipped_to(wanted);
        if (gap.empty()) return;
        const std::size_t length = std::min(gap.length(), align_up(kBlockSize, page));
        const Range block = Range::at(gap.end <= near ? gap.end - length : gap.begin, length);
        const Address first = std::max(block.begin, reach.begin);
        if (first >= reach.end || first + arch::kStubSize > block.end) return;
        if (distance(block.begin, near) < least) return;
        if (!best || distance(block.begin, near) < distance(best->begin, near)) best = block;
    };

    Address free_from = 0;
    const bool listed = for_each_mapping([&](const Mapping& mapping) {
        Range taken = mapping.range;
        if (mapping.path == "[stack]") taken.begin -= std::min(taken.begin, kGrowthMargin);
        if (mapping.path == "[heap]") taken.end += kGrowthMargin;
        consider({free_from, taken.begin});
        free_from = std::max(free_from, taken.end);
    });
    consider({free_from, kUsable.end});
    return listed ? best : std::nullopt;
}

bool map_exactly(Range range) {
    void* const mapped =
        os::map(range.begin, range.length(), PROT_READ | PROT_WRITE, MAP_FIXED_NOREPLACE);
    if (address_of(mapped) == range.begin) return true;
    // Kernels before 4.17 treat the address as a hint.
    if (mapped != nullptr) os::unmap(Range::at(address_of(mapped), range.length()));
    return false;
}

}  // namespace

StubSpace::~StubSpace() {
    for (const Block& block : blocks_) os::unmap(block.range);
}

std::optional<Address> StubSpace::Block::take(Range reach) {
    MLC_ASSERT(range.begin <= unused && unused <= range.end);
    const Address stub = std::max(unused, reach.begin);
    if (stub >= reach.end || stub + arch::kStubSize > range.end) return std::nullopt;
    unused = stub + arch::kStubSize;
    return stub;
}

std::optional<Address> StubSpace::allocate(Range reach, Address near) {
    if (reach.empty()) return std::nullopt;
    for (Block& block : blocks_) {
        if (const std::optional<Address> stub = block.take(reach)) return stub;
    }
    std::optional<Range> refused;
    std::size_t least = 0;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
        const std::optional<Range> gap = find_gap(reach, near, least);
        if (!gap) break;
        if (!map_exactly(*gap)) {
            // A second failure is not a race: something is there that the maps file does not show.
            if (gap == refused) least = distance(gap->begin, near) + 1;
            refused = gap;
            continue;
        }
        if (blocks_.add({*gap, gap->begin})) return blocks_[blocks_.size() - 1].take(reach);
        os::unmap(*gap);
    }
    return std::nullopt;
}

bool StubSpace::seal() {
    return std::all_of(blocks_.begin(), blocks_.end(), [](const Block& block) {
        __builtin___clear_cache(static_cast<char*>(pointer_to(block.range.begin)),
                                static_cast<char*>(pointer_to(block.unused)));
        return os::protect(block.range, PROT_READ | PROT_EXEC);
    });
}

}  // namespace mlc::hook
