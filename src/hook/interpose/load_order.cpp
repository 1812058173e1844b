#include "hook/interpose/load_order.hpp"

#include <dlfcn.h>

#include "hook/load_count.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::hook {

void with_load_order(const std::atomic<std::uint64_t>& loads_seen,
                     FunctionRef<void(const LoadOrder&, std::uint64_t loads)> visit) {
    for (bool is_settled = false; !is_settled;) {
        const std::uint64_t loads = load_count();
        Dl_info unused{};
        dladdr(nullptr, &unused);  // waits for a dlopen in another thread
        with_loader_lock([&] {
            is_settled = load_count() == loads;
            if (!is_settled) return;
            MmapVector<Object> objects;
            for_each_object([&](const Object& object, const char*) { objects.add(object); });
            if (!objects.complete()) return;
            const LoadOrder::Objects all(objects.begin(), objects.size());
            const auto self = std::ranges::find_if(all, [](const Object& object) {
                return object.contains(reinterpret_cast<const void*>(&with_load_order));
            });
            const std::size_t fresh = std::min<std::size_t>(all.size(), loads - loads_seen);
            visit({all, all.last(fresh), &*self}, loads);
        });
    }
}

}  // namespace mlc::hook
