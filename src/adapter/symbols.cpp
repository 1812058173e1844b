#include "adapter/symbols.hpp"

#include <dlfcn.h>

#include "adapter/imports.hpp"

namespace mlc::adapter {

void* loaded_library(const char* name) {
    void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) dlerror();  // the error is ours; do not leave it for the program
    return library;
}

void* find_symbol(void* library, const char* name) {
    if (library == nullptr) return nullptr;
    void* address = dlsym(library, name);
    if (address == nullptr) dlerror();
    return address;
}

void* find_variable(void* library, const char* name) {
    void* copy = find_symbol(loaded_library(nullptr), name);
    return copy != nullptr ? copy : find_symbol(library, name);
}

void* library_at(const void* address) {
    Dl_info object{};
    return dladdr(address, &object) != 0 ? loaded_library(object.dli_fname) : nullptr;
}

bool is_ours(const void* address) {
    Dl_info theirs{};
    Dl_info ours{};
    return dladdr(address, &theirs) != 0 && dladdr(reinterpret_cast<void*>(&is_ours), &ours) != 0 &&
           theirs.dli_fbase == ours.dli_fbase;
}

// RTLD_NEXT cannot see into a library that was opened locally, as Open MPI opens UCX and Python
// opens Open MPI. A caller that is linked with this library finds ours first among its own.
void* original_for(const char* name, const void* caller) {
    void* address = former_destination(name, caller);
    if (address == nullptr) address = find_symbol(RTLD_NEXT, name);
    if (address == nullptr) address = find_symbol(library_at(caller), name);
    return address != nullptr && !is_ours(address) && library_at(address) != nullptr ? address
                                                                                     : nullptr;
}

void* Original::find(const void* caller) {
    void* address = original_for(name_, caller);
    if (address == nullptr) address = find_symbol(loaded_library(soname_), name_);
    address_.store(address, std::memory_order_release);
    return address;
}

}  // namespace mlc::adapter
