// Where Open MPI reaches the adapter.
//
// Every way of starting Open MPI (MPI_Init, MPI_Init_thread, Sessions, the Fortran bindings) calls
// opal_init, which chooses the accelerator. Interposing it, and not MPI_Init, leaves the PMPI
// interface to other tools, and means that no other MPI ever calls us.
#include <string_view>

#include "adapter/ompi/check_addr.hpp"
#include "adapter/ompi/mca.hpp"
#include "adapter/ompi/smcuda.hpp"
#include "adapter/outcome.hpp"
#include "adapter/presence.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ompi {
namespace {

bool is_using_cuda(void* opal) {
    const auto* chosen = static_cast<Component*>(
        hook::find_variable(opal, "opal_accelerator_base_selected_component"));
    return chosen != nullptr && std::string_view(chosen->name.data()) == "cuda";
}

void attach(void* opal) {
    const char* version = version_of(opal);
    const Decision decision{Software::kOpenMpi5, version};
    if (decision.is_switched_off()) return;

    const bool is_5_0 = std::string_view(version).starts_with("5.0.");
    const bool is_6_0 = std::string_view(version).starts_with("6.0.");
    auto* table = static_cast<Accelerator*>(hook::find_variable(opal, "opal_accelerator"));
    if (table == nullptr || !(is_5_0 || is_6_0)) {
        return decision.leave_alone("the adapter knows 5.0 and 6.0");
    }
    if (is_wrapped(table->check_addr)) return;  // opal_init is counted
    if (!is_using_cuda(opal)) return decision.leave_alone("it is not using CUDA");

    // Holding the component also keeps it loaded, so the table need not be restored.
    void* component = hook::library_at(reinterpret_cast<void*>(table->check_addr));
    if (hook::find_symbol(component, "mca_accelerator_cuda_component") == nullptr ||
        !wrap(table->check_addr, component)) {
        return decision.leave_alone("its CUDA component is not stock");
    }
    if (is_5_0) keep_smcuda(*table, opal, component);
    decision.take_effect(Text::format("answering Open MPI %s's check_addr", version));
}

}  // namespace

extern "C" MLC_API int opal_init(int* argc, char*** argv) {
    static constinit hook::Original original{"opal_init", "libopen-pal.so.80"};
    auto* init = original.get<decltype(opal_init)>(__builtin_return_address(0));
    if (init == nullptr) return kNotSupported;
    start();
    const int status = init(argc, argv);
    void* opal = hook::library_at(reinterpret_cast<void*>(init));
    if (status == 0 && holds(Software::kOpenMpi5, opal)) attach(opal);
    return status;
}

}  // namespace mlc::adapter::ompi
