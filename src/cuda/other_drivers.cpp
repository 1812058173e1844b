#include "cuda/other_drivers.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "base/shared.hpp"
#include "base/strings.hpp"
#include "cuda/driver.hpp"
#include "hook/load_count.hpp"
#include "hook/load_watch.hpp"
#include "hook/object_refs.hpp"

namespace mlc::cuda {
namespace {

using hook::Object;

constexpr const char* kQuery = "cuPointerGetAttributes";
constexpr Lmid_t kNamespaces = 16;  // in glibc

// The loader's count of loads when another driver was last seen, and when `queries` was filled.
constinit Shared<std::uint64_t> last_seen;
constinit Shared<std::uint64_t> last_bound;
constinit std::array<std::atomic<void*>, kNamespaces> queries{};

bool has_driver_name(std::string_view path) { return has_prefix(file_name(path), "libcuda.so"); }

// The toolkit's stub has the name too, but maps nothing.
bool is_other_driver(const Object& object, const char* path) {
    if (!has_driver_name(object.soname() != nullptr ? object.soname() : path) ||
        (driver() != nullptr && object.contains(driver()->pointer_attributes.address()))) {
        return false;
    }
    bool maps = false;
    object.for_each_import([&](const hook::Import& one) { maps |= has_prefix(one.name, "mmap"); });
    return maps;
}

// False if there is no room.
bool add_query(void* query) {
    return query == nullptr || std::ranges::any_of(queries, [&](std::atomic<void*>& slot) {
               void* old = nullptr;
               return slot.compare_exchange_strong(old, query) || old == query;
           });
}

// Each driver is kept loaded for ever.
bool bind_queries() {
    const hook::ObjectRefs found(&is_other_driver);
    bool complete = found.complete();
    for (const hook::ObjectRef& other : found) {
        void* const query = const_cast<void*>(other.object.definition_of(kQuery));
        complete &=
            hook::ObjectRefs::containing(other.object.dynamic_section()).keep_first() != nullptr &&
            add_query(query);
    }
    for (Lmid_t space = 1; space < kNamespaces; ++space) {
        void* const handle =
            hook::clear_dlerror_if_null(dlmopen(space, kDriverSoname, RTLD_LAZY | RTLD_NOLOAD));
        if (handle != nullptr)
            complete &= add_query(hook::clear_dlerror_if_null(dlsym(handle, kQuery)));
    }
    return complete;
}

bool may_own(void* function, Address address) {
    if (function == nullptr) return false;
    decltype(Driver::pointer_attributes) query;
    query.bind(function);
    PointerAttribute attribute = PointerAttribute::kMemoryType;
    std::uint64_t type = 0;
    void* output = &type;
    const Result result = query(1, &attribute, &output, address);
    return result == kSuccess ? type != 0 : !is_not_running(result);
}

}  // namespace

std::optional<Text> look_for_other_drivers() {
    std::optional<Text> found;
    const auto note = [&](const char* path) {
        found = Text::format("a second CUDA driver is loaded: %s", path);
        last_seen.store(hook::load_count());
    };
    hook::for_each_object([&](const Object& object, const char* path) {
        if (is_other_driver(object, path)) note(path);
    });
    hook::for_each_path_in_other_namespaces([&](const char* path) {
        if (has_driver_name(path)) note(path);
    });
    return found;
}

bool has_other_drivers() { return last_seen.load() != 0; }

bool other_driver_may_own(Address address) {
    if (const std::uint64_t seen = last_seen.load(); seen != last_bound.load()) {
        if (!bind_queries()) return true;
        last_bound.store(seen);
    }
    return std::ranges::any_of(
        queries, [&](const std::atomic<void*>& query) { return may_own(query.load(), address); });
}

}  // namespace mlc::cuda
