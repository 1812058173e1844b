#include "adapter/ucx/instance.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

#include "base/strings.hpp"
#include "hook/elf_object.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ucx {

constinit std::atomic<int> reasons_to_ask_instance{1};  // the first ucx's, in advance

namespace {

// One symbol of each library that we do not define too.
constexpr const char* kInUcm = "ucm_event_enter";
constexpr const char* kInUcs = "ucs_get_page_size";

// The code of a loaded object that has called us.
struct Caller {
    Range extent;
    Instance* ucx;
    Caller* next;
};

constinit std::atomic<Instance*> instances{nullptr};
constinit std::atomic<Caller*> callers{nullptr};

// A handle to the first loaded library whose file name starts with `prefix`, and that suits. The
// loader must not be entered from within its own iteration, so each candidate takes a pass.
template <class Predicate>
void* find_library(std::string_view prefix, Predicate suits) {
    for (int rejected = 0;; ++rejected) {
        char* path = nullptr;
        int skip = rejected;
        hook::for_each_object([&](const hook::Object& /*object*/, const char* loaded) {
            if (has_prefix(file_name(loaded), prefix) && skip-- == 0) path = strdup(loaded);
        });
        if (path == nullptr) return nullptr;
        void* library = hook::loaded_library(path);
        std::free(path);
        if (library != nullptr && suits(library)) return library;
    }
}

void* identity_of(const Instance& ucx) { return reinterpret_cast<void*>(ucx.enter); }

Instance* find_instance(Instance* first, const void* identity) {
    while (first != nullptr && identity_of(*first) != identity) first = first->next;
    return first;
}

void bind_symbols(Instance& ucx) {
    hook::bind(ucx.ucs, kInUcm, ucx.enter);
    const auto is_in = [&](void* scope) {
        return hook::find_symbol(scope, kInUcm) == identity_of(ucx);
    };
    // In the global scope another interposer may follow us, and the program may hold the variables.
    void* const functions = is_in(RTLD_NEXT) ? RTLD_NEXT : ucx.ucs;
    const auto original = [&](const char* name, auto& function) {
        hook::bind(functions, name, function);
    };
    const auto variable =
        is_in(hook::loaded_library(nullptr)) ? hook::find_variable : hook::find_symbol;

    original("ucm_set_event_handler", ucx.add_handler);
    original("ucm_set_global_opts", ucx.set_options);
    original("ucs_memtype_cache_lookup", ucx.lookup);
    original("ucs_memtype_cache_update", ucx.update);
    original("ucs_memtype_cache_remove", ucx.remove);
    hook::bind(ucx.ucs, "ucm_event_leave", ucx.leave);
    hook::bind(ucx.ucs, "ucm_event_handler_add", ucx.link_handler);
    hook::bind(ucx.ucs, "ucm_set_external_event", ucx.set_external);
    ucx.installers = static_cast<Link*>(variable(ucx.ucs, "ucm_event_installer_list"));
    ucx.cache = static_cast<void**>(variable(ucx.ucs, "ucs_memtype_cache_global_instance"));
}

Instance* add_instance(void* ucs) {
    void* memory = ucs != nullptr ? std::malloc(sizeof(Instance)) : nullptr;
    if (memory == nullptr) return nullptr;
    Instance* ucx = new (memory) Instance{.ucs = ucs};
    bind_symbols(*ucx);

    ++reasons_to_ask_instance;
    ucx->next = instances.load();
    do {
        if (Instance* known = find_instance(ucx->next, identity_of(*ucx))) {
            --reasons_to_ask_instance;
            std::free(memory);
            return known;
        }
    } while (!instances.compare_exchange_weak(ucx->next, ucx));
    if (ucx->next == nullptr) --reasons_to_ask_instance;
    return ucx;
}

// The instance that a search of `scope`, which is a handle, comes to.
Instance* instance_in(void* scope) {
    void* identity = hook::find_symbol(scope, kInUcm);
    if (identity == nullptr) return nullptr;
    if (Instance* known = find_instance(instances.load(), identity)) return known;
    if (const void* in_ucs = hook::find_symbol(scope, kInUcs))
        return add_instance(hook::library_at(in_ucs));
    return add_instance(find_library(
        "libucs", [&](void* ucs) { return hook::find_symbol(ucs, kInUcm) == identity; }));
}

// The handles that we took keep the caller and the instance loaded, so the entry stays true.
void remember(const void* caller, Instance* ucx) {
    Caller code{{}, ucx, callers.load()};
    hook::for_each_object([&](const hook::Object& object, const char* /*path*/) {
        if (object.contains(caller)) code.extent = object.extent();
    });
    void* memory = !code.extent.empty() ? std::malloc(sizeof code) : nullptr;
    if (memory == nullptr) return;
    auto* entry = new (memory) Caller(code);
    while (!callers.compare_exchange_weak(entry->next, entry)) {
    }
}

[[gnu::noinline]] Instance* find_instance_of(const void* caller) {
    Instance* ucx = instance_in(hook::library_at(caller));
    if (ucx == nullptr) ucx = instance_in(RTLD_NEXT);
    if (ucx == nullptr) ucx = instance_in(hook::loaded_library("libucs.so.0"));
    if (ucx == nullptr) ucx = instances.load();
    if (ucx != nullptr) remember(caller, ucx);
    return ucx;
}

}  // namespace

bool Instance::is_complete() const {
    return add_handler != nullptr && lookup != nullptr && update != nullptr && remove != nullptr &&
           leave != nullptr && link_handler != nullptr && set_external != nullptr &&
           installers != nullptr && cache != nullptr;
}

Instance* instance_of(const void* caller) {
    for (Caller* it = callers.load(std::memory_order_acquire); it != nullptr; it = it->next) {
        if (it->extent.contains(address_of(caller))) return it->ucx;
    }
    return find_instance_of(caller);
}

void run_once(pthread_once_t& once, void (*function)(Instance&), Instance& ucx) {
    static thread_local void (*pending_function)(Instance&) = nullptr;
    static thread_local Instance* pending_instance = nullptr;
    pending_function = function;
    pending_instance = &ucx;
    pthread_once(&once, [] { pending_function(*pending_instance); });
}

Text version_of(const Instance& ucx) {
    void (*get_version)(unsigned*, unsigned*, unsigned*) = nullptr;
    if (!hook::bind(find_module(ucx, "libucp"), "ucp_get_version", get_version)) return {};
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    get_version(&major, &minor, &release);
    return Text::format("%u.%u", major, minor);
}

void* find_module(const Instance& ucx, const char* prefix) {
    return find_library(prefix, [&](void* module) {
        const void* owner = hook::find_symbol(module, kInUcm);
        return owner == nullptr || owner == identity_of(ucx);
    });
}

void add_installer(Instance& ucx, Installer& installer) {
    Link* head = ucx.installers;
    if (head == nullptr) return;
    installer.link = {head, head->next};
    head->next->previous = &installer.link;
    head->next = &installer.link;
}

}  // namespace mlc::adapter::ucx
