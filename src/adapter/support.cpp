#include "adapter/support.hpp"

#include <dlfcn.h>

#include <cstdarg>
#include <cstdio>
#include <string_view>

namespace mlc::adapter {
namespace {

// Attaching before the program's first CUDA call keeps the territory exact.
[[gnu::constructor]] void start_early() { start(); }

}  // namespace

void start() {
    static constinit std::atomic<bool> started{false};
    if (started.load(std::memory_order_acquire)) return;
    mlc_init();
    if (started.exchange(true)) mlc_finalize();
}

mlc_state_t state() {
    mlc_state_t current{};
    current.struct_size = sizeof current;
    mlc_state_get(&current);
    return current;
}

void report_outcome(Outcome outcome, const char* pattern, ...) {
    char detail[256];
    va_list arguments;
    va_start(arguments, pattern);
    std::vsnprintf(detail, sizeof detail, pattern, arguments);
    va_end(arguments);
    mlc_log(outcome.level, "%s", detail);
    mlc_report_adapter(outcome.adapter, outcome.in_effect ? 1 : 0, detail);
}

bool is_enabled(const char* setting) {
    mlc_setting_t row{};
    row.struct_size = sizeof row;
    for (std::size_t i = 0; mlc_setting_get(i, &row) == MLC_OK; ++i) {
        if (std::string_view(row.name) == setting) return std::string_view(row.value) != "no";
    }
    return false;
}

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
    return dladdr(address, &theirs) != 0 &&
           dladdr(reinterpret_cast<void*>(&start_early), &ours) != 0 &&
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
