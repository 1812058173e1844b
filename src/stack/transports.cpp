#include "stack/transports.hpp"

#include <array>
#include <cstdlib>

#include "base/shared.hpp"
#include "config/options.hpp"
#include "stack/name_list.hpp"

namespace mlc::stack {
namespace {

constinit Shared<bool> allows_smcuda{true};

}  // namespace

// The program may have set the variable after our settings were read.
bool ucx_allows(const char* transport) {
    const char* const variable = std::getenv("UCX_TLS");
    return NameList(variable != nullptr ? variable : setting_text("UCX_TLS"))
        .allows_cuda_transport(transport);
}

void note_open_mpi_btl(const char* list) {
    allows_smcuda.store(list == nullptr || NameList(list).allows_component("smcuda"));
}

bool open_mpi_allows_smcuda() { return allows_smcuda.load(); }

bool mpich_allows_gpu() {
    return std::ranges::none_of(std::array{"MPIR_CVAR_ENABLE_GPU", "MVP_ENABLE_GPU"},
                                [](auto name) {
                                    const char* const value = std::getenv(name);
                                    return value != nullptr && std::string_view(value) == "0";
                                });
}

}  // namespace mlc::stack
