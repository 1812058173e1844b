#include "mpi_types/library.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "mpi/pmpi.hpp"

namespace mlc::mpi {
namespace {

void* load() {
    const char* const path = std::getenv("MLC_TEST_CONSTANTS");
    if (path == nullptr) throw std::runtime_error("MLC_TEST_CONSTANTS is not set");
    void* const library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    const auto find = [library](const char* name) -> const void* { return dlsym(library, name); };
    Dl_info mpi{};
    if (dladdr(find("PMPI_Init"), &mpi) == 0 || !recognise_abi(basename(mpi.dli_fname), find)) {
        throw std::runtime_error("the MPI is not recognised");
    }
    bind_functions(find);
    return library;
}

}  // namespace

void* find_in_mpi(const char* symbol) {
    static void* const library = load();
    return dlsym(library, symbol);
}

std::optional<std::intptr_t> find_constant(const char* name) {
    static auto* const find =
        reinterpret_cast<int (*)(const char*, std::intptr_t*)>(find_in_mpi("find_constant"));
    std::intptr_t value = 0;
    return find(name, &value) != 0 ? std::optional(value) : std::nullopt;
}

std::intptr_t constant(const char* name) {
    const std::optional<std::intptr_t> value = find_constant(name);
    if (!value) throw std::runtime_error(std::string("constants.c lacks ") + name);
    return *value;
}

std::vector<Handle> handles(const std::vector<Handle>& types) {
    std::vector<Handle> array(types.size() + 1);
    for (std::size_t index = 0; index < types.size(); ++index) {
        abi.set_handle_at(array.data(), index, types[index]);
    }
    return array;
}

Handle commit(Handle type) {
    call("Type_commit", &type);
    note_commit(type);
    return type;
}

Datatype flattened(Handle type) {
    const std::optional<Datatype> datatype = datatype_of(type);
    if (!datatype) throw std::runtime_error("the type is not flattened");
    return *datatype;
}

void InWorld::SetUpTestSuite() {
    int provided = 0;
    call("Init_thread", 0, 0, constant("THREAD_MULTIPLE"), &provided);
    ASSERT_EQ(provided, constant("THREAD_MULTIPLE"));
}

void InWorld::TearDownTestSuite() {
    note_finalize();
    call("Finalize");
    note_finalize();
}

}  // namespace mlc::mpi
