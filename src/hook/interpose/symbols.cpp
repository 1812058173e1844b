#include "hook/interpose/symbols.hpp"

#include <dlfcn.h>

#include "hook/interpose/imports.hpp"
#include "hook/object_refs.hpp"

namespace mlc::hook {

void* loaded_library(const char* name) {
    return clear_dlerror_if_null(dlopen(name, RTLD_LAZY | RTLD_NOLOAD));
}

void* find_symbol(void* library, const char* name) {
    return library != nullptr ? clear_dlerror_if_null(dlsym(library, name)) : nullptr;
}

void* find_variable(void* library, const char* name) {
    void* copy = find_symbol(loaded_library(nullptr), name);
    return copy != nullptr ? copy : find_symbol(library, name);
}

void* library_at(const void* address) {
    Dl_info object{};
    return dladdr(address, &object) != 0 ? loaded_library(object.dli_fname) : nullptr;
}

std::size_t size_of_symbol(const void* address) {
    Dl_info object{};
    void* symbol = nullptr;
    if (dladdr1(address, &object, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr) return 0;
    return static_cast<const Elf64_Sym*>(symbol)->st_size;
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

}  // namespace mlc::hook
