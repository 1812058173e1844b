// Where Open MPI reaches the adapter.
//
// Every way of starting Open MPI (MPI_Init, MPI_Init_thread, Sessions, the Fortran bindings) calls
// opal_init, which chooses the accelerator. Interposing it, and not MPI_Init, leaves the PMPI
// interface to other tools, and means that no other MPI ever calls us.
#include <string_view>

#include "adapter/core_access.hpp"
#include "adapter/ompi/check_addr.hpp"
#include "adapter/ompi/smcuda.hpp"
#include "adapter/symbols.hpp"

namespace mlc::adapter::ompi {
namespace {

void leave_alone(const char* version, const char* why) {
    report_outcome({"ompi", false}, "Open MPI %s is left alone: %s", version, why);
}

bool is_using_cuda(void* opal) {
    const auto* chosen =
        static_cast<Component*>(find_variable(opal, "opal_accelerator_base_selected_component"));
    return chosen != nullptr && std::string_view(chosen->name.data()) == "cuda";
}

void attach(void* opal) {
    if (find_symbol(opal, "opal_accelerator") == nullptr) return;  // the adapter ompi4 speaks
    const auto* version = static_cast<const char*>(find_variable(opal, "opal_version_string"));
    if (version == nullptr) version = "of unknown version";
    if (!is_enabled("MEMLOCUS_OMPI")) return leave_alone(version, "MEMLOCUS_OMPI is no");

    const bool is_5_0 = std::string_view(version).starts_with("5.0.");
    const bool is_6_0 = std::string_view(version).starts_with("6.0.");
    auto* table = static_cast<Accelerator*>(find_variable(opal, "opal_accelerator"));
    if (table == nullptr || !(is_5_0 || is_6_0)) {
        return leave_alone(version, "the adapter knows 5.0 and 6.0");
    }
    if (is_wrapped(table->check_addr)) return;  // opal_init is counted
    if (!is_using_cuda(opal)) return leave_alone(version, "it is not using CUDA");

    // Holding the component also keeps it loaded, so the table need not be restored.
    void* component = library_at(reinterpret_cast<void*>(table->check_addr));
    if (find_symbol(component, "mca_accelerator_cuda_component") == nullptr ||
        !wrap(table->check_addr, component)) {
        return leave_alone(version, "its CUDA component is not stock");
    }
    if (is_5_0) keep_smcuda(*table, opal, component);
    report_outcome({"ompi", true}, "answering Open MPI %s's check_addr", version);
}

}  // namespace

extern "C" MLC_API int opal_init(int* argc, char*** argv) {
    static constinit Original original{"opal_init", "libopen-pal.so.80"};
    auto* init = original.get<decltype(opal_init)>(__builtin_return_address(0));
    if (init == nullptr) return kNotSupported;
    start();
    const int status = init(argc, argv);
    void* opal = library_at(reinterpret_cast<void*>(init));
    // Open MPI 4 has no accelerator, and an adapter of its own.
    if (status == 0 && find_variable(opal, "opal_accelerator") != nullptr) attach(opal);
    return status;
}

}  // namespace mlc::adapter::ompi
