#include "adapter/mpich/slots.hpp"

#include <dlfcn.h>

#include <cstring>

#include "adapter/symbols.hpp"
#include "hook/writable_pages.hpp"

namespace mlc::adapter::mpich {

std::optional<Text> store_in_slots(const hook::Object& library, std::span<const Store> stores) {
    const auto for_each_slot = [&](FunctionRef<void(void**, const void*)> visit) {
        library.for_each_import([&](const hook::Import& import) {
            for (const Store& store : stores) {
                if (std::strcmp(import.name, store.name) == 0) visit(import.slot, store.value);
            }
        });
    };
    hook::WritablePages pages;
    for_each_slot([&](void** slot, const void* /*value*/) {
        pages.add(Range::at(address_of(static_cast<void*>(slot)), sizeof *slot));
    });
    if (std::optional<Text> why_not = pages.open()) return why_not;
    for_each_slot([](void** slot, const void* value) {
        __atomic_store_n(slot, const_cast<void*>(value), __ATOMIC_RELEASE);
    });
    return std::nullopt;
}

std::optional<hook::Import> import_of(const hook::Object& library, const char* name) {
    std::optional<hook::Import> found;
    library.for_each_import([&](const hook::Import& import) {
        if (std::strcmp(import.name, name) == 0) found = import;
    });
    return found;
}

// The version keeps the library with its own runtime, where a process has two.
void* destination(const hook::Object& library, const hook::Import& import, void* value) {
    if (!library.contains(value) || value == library.definition_of(import.name)) return value;
    const char* version = library.version_of(import.symbol);
    void* found = version != nullptr ? dlvsym(RTLD_DEFAULT, import.name, version) : nullptr;
    if (found == nullptr && version != nullptr) dlerror();
    return found != nullptr ? found : find_symbol(library_at(value), import.name);
}

}  // namespace mlc::adapter::mpich
