#include "hook/slot_destination.hpp"

#include <dlfcn.h>

#include <optional>

namespace mlc::hook {
namespace {

struct Reference {
    const char* name;
    const char* version;  // or null
};

bool is_unversioned_definition(const void* address) {
    const ObjectRefs definer = ObjectRefs::containing(address);
    Dl_info info{};
    void* symbol = nullptr;
    return !definer.empty() && dladdr1(address, &info, &symbol, RTLD_DL_SYMENT) != 0 &&
           symbol != nullptr &&
           !definer.begin()->object.is_versioned(static_cast<const Elf64_Sym*>(symbol));
}

// The loader binds a versioned reference to a definition without a version too, which is how
// preloaded interposers work. dlvsym skips such definitions.
void* look_up(void* handle, Reference reference) {
    void* const plain = clear_dlerror_if_null(dlsym(handle, reference.name));
    if (reference.version == nullptr) return plain;
    void* const exact = clear_dlerror_if_null(dlvsym(handle, reference.name, reference.version));
    return plain != exact && is_unversioned_definition(plain) ? plain : exact;
}

// A position-dependent program that takes the address of an imported function makes its own stub
// the function's address for the whole process. Returns the slot behind `address` if it is one.
std::optional<Import> import_behind(const Object& program, const void* address) {
    std::optional<Import> found;
    if (!program.contains(address)) return found;
    program.for_each_import([&](const Import& import) {
        const Elf64_Sym& symbol = *import.symbol;
        if (!found && symbol.st_shndx == SHN_UNDEF && symbol.st_value != 0 &&
            program.bias() + symbol.st_value == address_of(address)) {
            found = import;
        }
    });
    return found;
}

// Null while the slot still leads to the resolver, through its own object's stubs.
void* bound_value(const Object& object, const Import& import) {
    void* const value = __atomic_load_n(import.slot, __ATOMIC_RELAXED);
    const bool own_definition = import.symbol->st_shndx != SHN_UNDEF &&
                                address_of(value) == object.bias() + import.symbol->st_value;
    return import.may_be_lazy && object.contains(value) && !own_definition ? nullptr : value;
}

// Searches every object except the main program, in the order in which they were loaded.
void* look_up_in_libraries(Reference reference) {
    const ObjectRefs libraries([](const Object&, const char* path) { return *path != '\0'; });
    for (const ObjectRef& library : libraries) {
        void* const definition = look_up(library.handle, reference);
        if (library.object.contains(definition)) return definition;
    }
    return nullptr;
}

}  // namespace

void* destination_of(const ObjectRef& importer, const Import& import) {
    const ObjectRefs programs([](const Object&, const char* path) { return *path == '\0'; });
    if (programs.empty()) return nullptr;
    const ObjectRef& program = *programs.begin();
    const Reference reference{import.name, importer.object.version_of(import.symbol)};

    if (void* const value = bound_value(importer.object, import)) {
        const std::optional<Import> behind = import_behind(program.object, value);
        if (!behind) return value;
        void* const next = bound_value(program.object, *behind);
        return next != nullptr ? next : look_up_in_libraries(reference);
    }

    // As the loader does: the global scope, then the object and what it depends on.
    void* const global = look_up(program.handle, reference);
    if (global == nullptr) return look_up(importer.handle, reference);
    return import_behind(program.object, global) ? look_up_in_libraries(reference) : global;
}

}  // namespace mlc::hook
