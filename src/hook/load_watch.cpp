#include "hook/load_watch.hpp"

#include <link.h>

#include <array>

#include "base/os.hpp"
#include "base/shared.hpp"
#include "hook/elf_object.hpp"
#include "hook/entry_patch.hpp"
#include "hook/load_count.hpp"

namespace mlc::hook {
namespace {

// glibc's r_debug_extended, which older headers lack.
struct Namespace {
    r_debug debug;
    const Namespace* next;  // from version 2
};

constinit std::atomic<void*> original;
constinit Shared<std::uint64_t (*)()> listener;
constinit Shared<std::uint64_t> loads_heard;
constinit bool is_watching = false;

// The loader leaves its address in the main program's dynamic section. Null if we are not in that
// program's namespace.
const Namespace* first_namespace() {
    const Elf64_Dyn* entry = nullptr;
    for_each_object([&](const Object& object, const char* path) {
        if (entry == nullptr && *path == '\0') entry = object.dynamic_section();
    });
    while (entry != nullptr && entry->d_tag != DT_NULL && entry->d_tag != DT_DEBUG) ++entry;
    if (entry == nullptr || entry->d_tag != DT_DEBUG) return nullptr;
    return static_cast<const Namespace*>(pointer_to(entry->d_un.d_ptr));
}

// The loader calls this before and after each change of its lists.
void on_change() {
    reinterpret_cast<void (*)()>(original.load())();
    if (load_count_is(loads_heard.load())) return;
    const os::KeepErrno keep_errno;
    loads_heard.store(listener.load()());
}

}  // namespace

std::optional<Text> watch_loads(std::uint64_t (*on_load)()) {
    if (is_watching) return std::nullopt;
    const Namespace* first = first_namespace();
    if (first == nullptr) return Text::format("the loader has no interface for debuggers");
    listener.store(on_load);
    const std::array<EntryPatch, 1> patch{{{"_dl_debug_state", pointer_to(first->debug.r_brk),
                                            reinterpret_cast<void*>(on_change), &original}}};
    auto refusal = patch_entries(patch, Jump::kNearest);
    is_watching = !refusal;
    return refusal;
}

void for_each_path_in_other_namespaces(FunctionRef<void(const char*)> visit) {
    with_loader_lock([&] {
        const Namespace* space = first_namespace();
        if (space == nullptr || space->debug.r_version < 2) return;
        while ((space = space->next) != nullptr) {
            for (const link_map* map = space->debug.r_map; map != nullptr; map = map->l_next) {
                visit(map->l_name);
            }
        }
    });
}

}  // namespace mlc::hook
