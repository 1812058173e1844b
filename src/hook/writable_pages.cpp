#include "hook/writable_pages.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "base/os.hpp"
#include "base/proc_maps.hpp"

namespace mlc::hook {

WritablePages::~WritablePages() {
    for (const Page& page : pages_) {
        // The mapping is split already, so the kernel needs nothing that it could run out of.
        if (page.changed) static_cast<void>(os::protect(page.range, page.protection.value_or(0)));
    }
}

void WritablePages::add(Range bytes) {
    const std::size_t size = os::page_size();
    for (Address begin = align_down(bytes.begin, size); begin < bytes.end; begin += size) {
        const auto is_same = [&](const Page& page) { return page.range.begin == begin; };
        if (std::none_of(pages_.begin(), pages_.end(), is_same)) {
            pages_.add({Range::at(begin, size), std::nullopt});
        }
    }
}

std::optional<Text> WritablePages::open() {
    if (!pages_.complete()) return Text::format("out of memory");
    if (pages_.size() == 0) return std::nullopt;

    const bool listed = for_each_mapping([&](const Mapping& mapping) {
        if (mapping.shared) return;
        for (Page& page : pages_) {
            if (mapping.range.contains(page.range)) page.protection = mapping.protection;
        }
    });
    if (!listed) return Text::format("/proc/self/maps cannot be read");

    for (Page& page : pages_) {
        const void* const begin = pointer_to(page.range.begin);
        if (!page.protection) return Text::format("the page at %p is not mapped privately", begin);
        if ((*page.protection & PROT_WRITE) != 0) continue;
        page.changed = os::protect(page.range, *page.protection | PROT_WRITE);
        if (!page.changed) return Text::format("the page at %p cannot be made writable: %m", begin);
    }
    return std::nullopt;
}

}  // namespace mlc::hook
