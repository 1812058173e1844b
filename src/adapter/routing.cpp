#include "adapter/routing.hpp"

#include <atomic>
#include <string_view>

#include "adapter/ompi/mca.hpp"
#include "adapter/ompi/pairing.hpp"
#include "adapter/outcome.hpp"
#include "adapter/presence.hpp"
#include "adapter/ucx/peer_fragments.hpp"
#include "base/strings.hpp"
#include "cuda/driver.hpp"
#include "hook/interpose/symbols.hpp"
#include "mpi/front.hpp"
#include "report/collector.hpp"
#include "report/nvtx.hpp"
#include "report/span.hpp"
#include "stack/transports.hpp"
#include "team/proof.hpp"

namespace mlc::adapter {
namespace {

using stack::Abilities, stack::Status, stack::Transport;

// One MPI is served. Both are set under the loader's list lock, before `is_found`.
constinit std::optional<hook::Object> mpi_library;
constinit std::optional<hook::Object> program;
constinit std::atomic<bool> is_found{false};

// Whether UCX uses a CUDA module that calls this function of the driver.
bool has_ucx_cuda_with(const char* function) {
    bool is_loaded = false;
    hook::for_each_object([&](const hook::Object& object, const char* path) {
        is_loaded =
            is_loaded || (has_prefix(file_name(path), "libuct_cuda") && object.imports(function));
    });
    return is_loaded && stack::ucx_allows("cuda_copy");
}

// With routing off the ranks do not compare, and a report says what routing would do at its best.
bool may_gpus_be_hidden() { return mpi::is_routing && team::may_gpus_be_hidden(); }

Abilities abilities_of_open_mpi(void* mpi) {
    const auto name_of = [&](const char* variable) {
        const auto* component = static_cast<ompi::Component*>(hook::find_variable(mpi, variable));
        return std::string_view(component != nullptr ? component->name.data() : "");
    };
    const auto is_set = [](const void* flag) {
        return flag != nullptr && *static_cast<const char*>(flag) != 0;
    };
    const bool is_version_5 = holds(Software::kOpenMpi5, mpi);
    const bool knows_cuda = is_version_5
                                ? name_of("opal_accelerator_base_selected_component") == "cuda"
                                : is_set(hook::find_variable(mpi, "opal_cuda_support"));
    Abilities abilities{
        .has_gpu_collectives = knows_cuda && (is_set(ompi::storage_of(mpi, "coll_ucc_enable")) ||
                                              is_set(ompi::storage_of(mpi, "coll_hcoll_enable"))),
        .takes_gpu_origins = is_version_5,
        .starts_with_fence = !is_set(hook::find_variable(mpi, "ompi_async_mpi_init"))};
    const std::string_view pml = name_of("mca_pml_base_selected_component");
    if (pml == "ucx") {
        abilities.transport = !has_ucx_cuda_with("cuPointerGetAttributes") ? Transport::kNone
                              : knows_cuda                                 ? Transport::kUcx
                                                                           : Transport::kUcxAlone;
        abilities.has_ipc = stack::ucx_allows("cuda_ipc");
        // From 1.18, one switch of its build brings both.
        abilities.flags_contexts = has_ucx_cuda_with("cuMemCreate");
        if (abilities.is_over_ucx() && mpi::is_routing) ucx::put_off_unpinning_fragments();
    } else if (!knows_cuda) {
        abilities.transport = Transport::kNone;
    } else if (pml == "ob1") {
        abilities.transport = Transport::kOb1;
        abilities.has_ipc = ompi::started_transport(mpi, "smcuda") != nullptr;
        abilities.ipc_is_unproven = !is_version_5 && may_gpus_be_hidden();
        if (is_version_5 && mpi::is_routing) ompi::keep_self_from_gpu_memory(mpi);
    }
    return abilities;
}

// With sessions alone there is no level to ask for.
bool is_below_thread_multiple(void* mpich) {
    constexpr int kMultiple = 3;
    const auto ask = [&](const char* name, int answer) {
        if (int (*function)(int*) = nullptr; hook::bind(mpich, name, function)) function(&answer);
        return answer;
    };
    return ask("PMPI_Initialized", 0) != 0 && ask("PMPI_Query_thread", kMultiple) < kMultiple;
}

bool can_all_gpus_reach_each_other() {
    const cuda::Driver* const driver = cuda::driver();
    int count = 0;
    if (driver != nullptr) driver->device_count(&count);
    int can = 1;
    for (int one = 0; one < count; ++one) {
        for (int other = 0; other < one && can != 0; ++other)
            driver->can_access_peer(&can, one, other);
    }
    return can != 0;
}

// Cray's and Intel's load their GPU support in their own ways.
Abilities abilities_of_mpich(void* mpi) {
    const bool links_cuda = mpi_library->imports("cudaGetDeviceCount");
    int (*supports_cuda)() = nullptr;
    if (hook::bind(mpi, "PMPIX_Query_cuda_support", supports_cuda)) {
        if (supports_cuda() == 0) return {Transport::kNone};
    } else if (hook::find_symbol(mpi, "MPI_Abi_get_version") != nullptr) {
        if (!links_cuda || !stack::mpich_allows_gpu()) return {Transport::kNone};
    }
    if (!links_cuda) return {Transport::kUnknown};
    const bool is_serial = is_below_thread_multiple(mpi);
    return {.transport = Transport::kMpich,
            .stages_broadcasts = is_serial,
            .has_ipc_race = !is_serial,
            .ipc_may_abort = !can_all_gpus_reach_each_other(),
            .ipc_is_unproven = may_gpus_be_hidden()};
}

Abilities find_abilities() {
    void* const mpi = hook::library_at(mpi_library->dynamic_section());
    if (holds(Software::kOpenMpi5, mpi) || holds(Software::kOpenMpi4, mpi))
        return abilities_of_open_mpi(mpi);
    Abilities abilities = holds(Software::kMpich, mpi) ? abilities_of_mpich(mpi) : Abilities{};
    abilities.starts_with_fence =
        abilities.transport != Transport::kUnknown;  // for its shared memory
    return abilities;
}

void report_routing(Status status, mlc_log_level_t level, const Text& detail) {
    log(level, "%s", detail.c_str());
    report::record_adapter(report::kRouting.data(), status, detail);
}

}  // namespace

void look_for_mpi(const hook::LoadOrder& order) {
    // A tool may define MPI_Init, and a wrapper for Fortran may define PMPI_Init alone.
    const auto mpi = std::ranges::find_if(order.fresh, [](const hook::Object& object) {
        return object.definition_of("PMPI_Init") != nullptr &&
               object.definition_of("PMPI_Isend") != nullptr;
    });
    if (is_found || mpi == order.fresh.end()) return;
    mpi_library = *mpi;
    program = order.all.front();
    is_found = true;
}

void route_mpi_calls(bool is_running) {
    static constinit std::atomic<bool> has_tried{false};
    if (!is_found || has_tried.exchange(true)) return;
    if (report::nvtx::is_wanted()) report::is_watching.store(true);
    if (!options().zero_copy) {
        report_routing(Status::kIdle, MLC_LOG_INFO,
                       Text::format("the MPI's calls are left alone: MEMLOCUS_ZERO_COPY is no"));
        if (!report::is_watching.load()) return;
    }
    // A program that names a library's variable gets a copy of it, which is then the one in use.
    const auto find_symbol = [](const char* name) {
        const void* const copy = program->definition_of(name);
        return copy != nullptr ? copy : mpi_library->definition_of(name);
    };
    const std::optional<Text> why_not =
        mpi::stand_before({*mpi_library, find_symbol, is_running, find_abilities});
    if (!options().zero_copy) return;
    if (why_not) {
        return report_routing(Status::kUnsupported, MLC_LOG_DIAG,
                              Text::format("the MPI's calls are left alone: %s", why_not->c_str()));
    }
    report_routing(Status::kInEffect, MLC_LOG_INFO,
                   Text::format("giving each GPU buffer of an MPI call its way"));
}

}  // namespace mlc::adapter
