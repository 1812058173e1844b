#include "adapter/ucx/copy.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

#include "adapter/symbols.hpp"

namespace mlc::adapter::ucx {

constinit std::atomic<int> doubts_about_host_memory{1};  // the first copy's, in advance

namespace {

// One symbol of each library that we do not define too.
constexpr const char* kInUcm = "ucm_event_enter";
constexpr const char* kInUcs = "ucs_get_page_size";

// The code of a loaded object that has called us.
struct Caller {
    std::uintptr_t begin;
    std::size_t size;
    Copy* copy;
    Caller* next;
};

constinit std::atomic<Copy*> copies{nullptr};
constinit std::atomic<Caller*> callers{nullptr};

template <class Function>
void for_each_object(Function function) {
    const auto call = [](dl_phdr_info* object, std::size_t /*size*/, void* arg) {
        return (*static_cast<Function*>(arg))(*object) ? 1 : 0;
    };
    dl_iterate_phdr(call, &function);
}

// A handle to the first loaded library whose file name starts with `prefix`, and that suits. The
// loader must not be entered from within its own iteration, so each candidate takes a pass.
template <class Predicate>
void* find_library(std::string_view prefix, Predicate suits) {
    for (int rejected = 0;; ++rejected) {
        char* path = nullptr;
        for_each_object([&, skip = rejected](const dl_phdr_info& object) mutable {
            const char* slash = std::strrchr(object.dlpi_name, '/');
            const std::string_view file = slash != nullptr ? slash + 1 : object.dlpi_name;
            if (file.starts_with(prefix) && skip-- == 0) path = strdup(object.dlpi_name);
            return path != nullptr;
        });
        if (path == nullptr) return nullptr;
        void* library = loaded_library(path);
        std::free(path);
        if (library != nullptr && suits(library)) return library;
    }
}

void* identity_of(const Copy& copy) { return reinterpret_cast<void*>(copy.enter); }

Copy* find_copy(Copy* first, const void* identity) {
    while (first != nullptr && identity_of(*first) != identity) first = first->next;
    return first;
}

void bind_symbols(Copy& copy) {
    bind(copy.ucs, kInUcm, copy.enter);
    const auto is_in = [&](void* scope) { return find_symbol(scope, kInUcm) == identity_of(copy); };
    // In the global scope another interposer may follow us, and the program may hold the variables.
    void* const functions = is_in(RTLD_NEXT) ? RTLD_NEXT : copy.ucs;
    const auto original = [&](const char* name, auto& function) {
        bind(functions, name, function);
    };
    const auto variable = is_in(loaded_library(nullptr)) ? find_variable : find_symbol;

    original("ucm_set_event_handler", copy.add_handler);
    original("ucm_set_global_opts", copy.set_options);
    original("ucs_memtype_cache_lookup", copy.lookup);
    original("ucs_memtype_cache_update", copy.update);
    original("ucs_memtype_cache_remove", copy.remove);
    bind(copy.ucs, "ucm_event_leave", copy.leave);
    bind(copy.ucs, "ucm_event_handler_add", copy.link_handler);
    bind(copy.ucs, "ucm_set_external_event", copy.set_external);
    copy.installers = static_cast<Link*>(variable(copy.ucs, "ucm_event_installer_list"));
    copy.cache = static_cast<void**>(variable(copy.ucs, "ucs_memtype_cache_global_instance"));
}

Copy* add_copy(void* ucs) {
    void* memory = ucs != nullptr ? std::malloc(sizeof(Copy)) : nullptr;
    if (memory == nullptr) return nullptr;
    Copy* copy = new (memory) Copy{.ucs = ucs};
    bind_symbols(*copy);

    ++doubts_about_host_memory;
    copy->next = copies.load();
    do {
        if (Copy* known = find_copy(copy->next, identity_of(*copy))) {
            --doubts_about_host_memory;
            std::free(memory);
            return known;
        }
    } while (!copies.compare_exchange_weak(copy->next, copy));
    if (copy->next == nullptr) --doubts_about_host_memory;
    return copy;
}

// The copy that a search of `scope`, which is a handle, comes to.
Copy* copy_in(void* scope) {
    void* identity = find_symbol(scope, kInUcm);
    if (identity == nullptr) return nullptr;
    if (Copy* known = find_copy(copies.load(), identity)) return known;
    if (const void* in_ucs = find_symbol(scope, kInUcs)) return add_copy(library_at(in_ucs));
    return add_copy(
        find_library("libucs", [&](void* ucs) { return find_symbol(ucs, kInUcm) == identity; }));
}

// The handles that we took keep the caller and the copy loaded, so the entry stays true.
void remember(const void* caller, Copy* copy) {
    const auto address = reinterpret_cast<std::uintptr_t>(caller);
    Caller code{0, 0, copy, callers.load()};
    for_each_object([&](const dl_phdr_info& object) {
        return std::any_of(object.dlpi_phdr, object.dlpi_phdr + object.dlpi_phnum, [&](auto& part) {
            const std::uintptr_t begin = object.dlpi_addr + part.p_vaddr;
            if (part.p_type != PT_LOAD || address - begin >= part.p_memsz) return false;
            code.begin = begin;
            code.size = part.p_memsz;
            return true;
        });
    });
    void* memory = code.size != 0 ? std::malloc(sizeof code) : nullptr;
    if (memory == nullptr) return;
    auto* entry = new (memory) Caller(code);
    while (!callers.compare_exchange_weak(entry->next, entry)) {
    }
}

[[gnu::noinline]] Copy* find_copy_of(const void* caller) {
    Copy* copy = copy_in(library_at(caller));
    if (copy == nullptr) copy = copy_in(RTLD_NEXT);
    if (copy == nullptr) copy = copy_in(loaded_library("libucs.so.0"));
    if (copy == nullptr) copy = copies.load();
    if (copy != nullptr) remember(caller, copy);
    return copy;
}

}  // namespace

bool Copy::is_complete() const {
    return add_handler != nullptr && lookup != nullptr && update != nullptr && remove != nullptr &&
           leave != nullptr && link_handler != nullptr && set_external != nullptr &&
           installers != nullptr && cache != nullptr;
}

Copy* copy_of(const void* caller) {
    const auto address = reinterpret_cast<std::uintptr_t>(caller);
    for (Caller* it = callers.load(std::memory_order_acquire); it != nullptr; it = it->next) {
        if (address - it->begin < it->size) return it->copy;
    }
    return find_copy_of(caller);
}

void run_once(pthread_once_t& once, void (*function)(Copy&), Copy& copy) {
    static thread_local void (*pending_function)(Copy&) = nullptr;
    static thread_local Copy* pending_copy = nullptr;
    pending_function = function;
    pending_copy = &copy;
    pthread_once(&once, [] { pending_function(*pending_copy); });
}

std::array<char, 32> name_of(const Copy& copy) {
    std::array<char, 32> name{"UCX"};
    void* ucp = find_module(copy, "libucp");
    void (*get_version)(unsigned*, unsigned*, unsigned*) = nullptr;
    if (bind(ucp, "ucp_get_version", get_version)) {
        unsigned major = 0;
        unsigned minor = 0;
        unsigned release = 0;
        get_version(&major, &minor, &release);
        std::snprintf(name.data(), name.size(), "UCX %u.%u", major, minor);
    }
    return name;
}

void* find_module(const Copy& copy, const char* prefix) {
    return find_library(prefix, [&](void* module) {
        const void* owner = find_symbol(module, kInUcm);
        return owner == nullptr || owner == identity_of(copy);
    });
}

void add_installer(Copy& copy, Installer& installer) {
    Link* head = copy.installers;
    if (head == nullptr) return;
    installer.link = {head, head->next};
    head->next->previous = &installer.link;
    head->next = &installer.link;
}

}  // namespace mlc::adapter::ucx
