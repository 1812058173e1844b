#include "config/ucx_directory.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/strings.hpp"
#include "config/heap_buffer.hpp"

namespace mlc::config {
namespace {

// Leaves the library's path in `path`, if `directory` has one.
bool contains_ucx(std::string_view directory, std::span<char> path) {
    const int length = std::snprintf(path.data(), path.size(), "%.*s/libucs.so.0",
                                     static_cast<int>(directory.size()), directory.data());
    return static_cast<std::size_t>(length) < path.size() && access(path.data(), R_OK) == 0;
}

// Whether a loaded object whose file name starts with `prefix` has UCX beside it.
bool is_next_to_loaded(std::string_view prefix, std::span<char> path) {
    struct Search {
        std::string_view prefix;
        std::span<char> path;
    } search{prefix, path};
    const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* erased) -> int {
        const Search& wanted = *static_cast<Search*>(erased);
        const char* slash = std::strrchr(object->dlpi_name, '/');
        return slash != nullptr && has_prefix(slash + 1, wanted.prefix) &&
               contains_ucx({object->dlpi_name, slash}, wanted.path);
    };
    return dl_iterate_phdr(visit, &search) != 0;
}

// The program's RPATH, LD_LIBRARY_PATH, its RUNPATH and the system's directories, in the loader's
// order.
bool is_on_search_path(std::span<char> path) {
    void* program = dlopen(nullptr, RTLD_LAZY);
    Dl_serinfo size;
    if (program == nullptr || dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return false;
    auto* list = static_cast<Dl_serinfo*>(std::malloc(size.dls_size));
    if (list == nullptr) return false;
    list->dls_size = size.dls_size;
    list->dls_cnt = size.dls_cnt;

    bool found = false;
    if (dlinfo(program, RTLD_DI_SERINFO, list) == 0) {
        const Dl_serpath* directories = list->dls_serpath;
        for (unsigned index = 0; index < list->dls_cnt && !found; ++index) {
            found = contains_ucx(directories[index].dls_name, path);
        }
    }
    std::free(list);
    return found;
}

}  // namespace

bool find_ucx_directory(std::span<char> directory) {
    const HeapBuffer buffer = allocate_buffer(PATH_MAX);
    if (!buffer) return false;
    const std::span<char> library(buffer.get(), PATH_MAX);
    // An MPI that opens UCX late prefers the one in its own prefix. /usr/local/lib is UCX's default
    // location; the loader finds it through ld.so.cache, not the search path.
    const bool found = is_next_to_loaded("libucs.so", library) ||
                       is_next_to_loaded("libmpi.so", library) || is_on_search_path(library) ||
                       contains_ucx("/usr/local/lib", library);
    if (!found) return false;
    *std::strrchr(library.data(), '/') = '\0';
    return realpath(library.data(), directory.data()) != nullptr;
}

}  // namespace mlc::config
