#include "adapter/symbols.hpp"

#include <dlfcn.h>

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

void* Original::find(const void* caller) {
    void* address = find_symbol(RTLD_NEXT, name_);
    if (address == nullptr) address = find_symbol(library_at(caller), name_);
    if (address == nullptr || is_ours(address)) {
        address = find_symbol(loaded_library(soname_), name_);
    }
    address_.store(address, std::memory_order_release);
    return address;
}

}  // namespace mlc::adapter
