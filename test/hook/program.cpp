// For what depends on how the main program was linked. This one is position-dependent, is bound
// lazily, and has the RUNPATH $ORIGIN/first:$ORIGIN/second.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "hook/import_patch.hpp"
#include "hook/loader.hpp"

namespace {

using Function = int (*)();

std::atomic<void*> original;
int hook_calls = 0;

int hook() {
    ++hook_calls;
    return reinterpret_cast<Function>(original.load())();
}

void print_path(void* handle) {
    const link_map* map = nullptr;
    if (handle != nullptr) dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
    std::puts(map != nullptr ? map->l_name : "none");
    if (const char* error = dlerror()) std::puts(error);
}

// Taking getppid's address makes this program's PLT stub the address that the plugin gets too. The
// plugin is patched first, while the slot behind that stub is still unbound.
bool hook_getppid(void* plugin) {
    const volatile Function through_stub = getppid;
    void* const in_plugin = dlsym(plugin, "call_getppid");
    mlc::hook::ImportPatch patch{"getppid", reinterpret_cast<void*>(hook), &original};
    if (mlc::hook::patch_imports_of(in_plugin, {&patch, 1})) return false;
    if (mlc::hook::patch_imports_everywhere({&patch, 1}, {})) return false;

    const int parent = through_stub();
    const int again = reinterpret_cast<Function>(in_plugin)();
    std::printf("%d %d, %d hooked\n", parent, again, hook_calls);
    return true;
}

bool opens_neighbour_after_patching(void* plugin) {
    const auto opens = reinterpret_cast<Function>(dlsym(plugin, "opens_neighbour"));
    // A sanitizer's wrapper round dlopen loses the caller's RUNPATH, with or without us.
    const int expected = dlsym(RTLD_DEFAULT, "__interceptor_dlopen") != nullptr ? opens() : 1;
    mlc::hook::ImportPatch patch{"provided", reinterpret_cast<void*>(hook), &original};
    return !mlc::hook::patch_imports_everywhere({&patch, 1}, {}) && patch.redirected == 1 &&
           opens() == expected;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const std::string_view command = argv[1];
    if (command == "open") {
        print_path(mlc::hook::open_as_program(argv[2]));
        return 0;
    }
    void* const plugin = dlopen(argv[2], RTLD_LAZY);
    if (plugin == nullptr) return 2;
    const bool done =
        command == "getppid" ? hook_getppid(plugin) : opens_neighbour_after_patching(plugin);
    return done ? 0 : 1;
}
