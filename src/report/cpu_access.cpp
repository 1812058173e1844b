#include "report/cpu_access.hpp"

#include <execinfo.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "base/names.hpp"
#include "base/strings.hpp"
#include "hook/elf_object.hpp"
#include "report/allocations.hpp"
#include "report/collector.hpp"
#include "report/diagnosis.hpp"
#include "report/finding.hpp"
#include "stack/owner.hpp"
#include "stack/transports.hpp"

namespace mlc::report {
namespace {

struct Advice {
    const char* cause;
    const char* cure;
};

// What the stack and the loaded libraries say.
struct Clues {
    const char* library = nullptr;   // the innermost that is not the system's
    const char* function = nullptr;  // the innermost exported one there
    const char* mpi_call = nullptr;  // the outermost
    bool in_transport = false;
    bool in_ucx = false;
    bool has_ucx_cuda = false;
    bool lacks_cuda = false;
    bool has_cuda_off = false;

    bool has_ucx_misjudged() const {
        return in_ucx && has_ucx_cuda && stack::ucx_allows("cuda_copy");
    }
    bool is_in(std::string_view part) const {
        return mpi_call != nullptr && std::string_view(mpi_call).find(part) != part.npos;
    }
    bool is_in_mpi() const { return in_transport || mpi_call != nullptr; }
    bool is_one_sided() const {
        return is_in("ccumulate") || is_in("Fetch_and_op") || is_in("MPI_Win_");
    }
    // A nonblocking operation is done as it starts, or in whichever call waits or tests for it.
    bool may_be_nonblocking() const {
        return mpi_call == nullptr || is_in("MPI_I") || is_in("MPI_Start") || is_in("MPI_Wait") ||
               is_in("MPI_Test");
    }
};

void read_frame(Address frame, Clues& clues) {
    const stack::Owner owner = stack::owner_of(frame);
    if (owner == stack::Owner::kSystem) return;
    clues.in_transport = clues.in_transport || is_transport(owner);
    hook::for_each_object([&](const hook::Object& object, const char* path) {
        const std::string_view file = file_name(path);
        if (!object.contains(pointer_to(frame))) return;
        const char* library = file.empty() ? "the program" : file.data();
        const char* function = object.function_at(frame - 1);
        if (clues.library == nullptr) {
            clues.library = library;
            clues.in_ucx = owner == stack::Owner::kUcx;
        }
        if (function == nullptr) return;
        if (clues.function == nullptr && clues.library == library) clues.function = function;
        if (std::string_view(function).starts_with("PMPI_")) ++function;
        if (std::string_view(function).starts_with("MPI_")) clues.mpi_call = function;
    });
}

void read_libraries(Clues& clues) {
    hook::for_each_object([&](const hook::Object& object, const char* path) {
        const auto is_false = [&](const char* name) {
            const auto* flag = static_cast<const bool*>(object.definition_of(name));
            return flag != nullptr && !*flag;
        };
        if (is_false("opal_built_with_cuda_support")) clues.lacks_cuda = true;
        if (is_false("opal_cuda_support")) clues.has_cuda_off = true;
        if (file_name(path).starts_with("libuct_cuda")) clues.has_ucx_cuda = true;
    });
}

Advice advice_for_ucx(const Clues& clues) {
    if (!clues.has_ucx_cuda) {
        return {"UCX has not loaded its CUDA modules",
                "use a UCX that has and can load them (`memlocus doctor` tells), or pass it a host "
                "copy"};
    }
    if (!stack::ucx_allows("cuda_copy")) {
        return {"UCX_TLS leaves out cuda_copy, so UCX took the buffer for host memory",
                "allow cuda_copy and cuda_ipc in UCX_TLS, or unset UCX_TLS"};
    }
    return {"UCX took the buffer for host memory",
            "undo any setting that `memlocus doctor` names, such as MEMLOCUS_UCX=no, or pass it a "
            "host copy"};
}

// Routing keeps GPU buffers from an MPI that cannot take them, so neither its build nor its
// settings are to blame.
Advice advice_under_routing(const Clues& clues) {
    if (clues.is_one_sided()) {
        return {"this MPI does one-sided operations on the CPU, and a window cannot be routed",
                "keep the window in host or managed memory"};
    }
    if (clues.has_ucx_misjudged()) return advice_for_ucx(clues);
    return {
        "the MPI used the CPU on a buffer that routing leaves to it, such as a window or that "
        "of a partitioned call",
        "keep that buffer in host or managed memory"};
}

Advice advice_from(const Clues& clues) {
    if (!clues.is_in_mpi()) {
        return {"host code read or wrote through a device pointer",
                "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged"};
    }
    if (routing_status() == stack::Status::kInEffect) return advice_under_routing(clues);
    if (clues.lacks_cuda) {
        return {"this MPI was built without CUDA",
                "use an MPI built with CUDA (`memlocus doctor` tells), or pass it a host copy"};
    }
    if (clues.has_cuda_off) {
        return {"Open MPI's CUDA support is turned off",
                "set OMPI_MCA_opal_cuda_support=1, or pass it a host copy"};
    }
    if (!stack::mpich_allows_gpu()) {
        return {"the MPI's GPU support is turned off",
                "set MPIR_CVAR_ENABLE_GPU=1 (MVP_ENABLE_GPU=1 for MVAPICH)"};
    }
    if (clues.is_one_sided()) {
        return {"this MPI does one-sided operations, such as MPI_Accumulate, on the CPU",
                "keep the window and the origin buffer in host or managed memory"};
    }
    if (clues.in_ucx) return advice_for_ucx(clues);
    if (clues.is_in("MPI_Reduce_local")) {
        return {"this MPI does local reductions on the CPU", "pass it host or managed memory"};
    }
    if (clues.may_be_nonblocking()) {
        return {"this MPI does the operation on the CPU, as it may for a nonblocking reduction",
                "use a blocking collective (MPI_Allreduce for MPI_Iallreduce), or pass it host or "
                "managed memory"};
    }
    return {"this MPI does the operation on the CPU. A setting may have turned off its GPU support",
            "undo any setting that `memlocus doctor` names, or pass it host or managed memory"};
}

// Return addresses, from the faulting instruction outwards.
std::span<const Address> stack_of(const Fault& fault, std::span<Address> frames) {
    static constinit std::array<void*, 64> stack{};
    const auto end = stack.begin() + backtrace(stack.data(), stack.size());
    std::size_t count = 0;
    frames[count++] = fault.instruction + 1;
    auto at = std::find(stack.begin(), end, pointer_to(fault.instruction));
    while (at != end && ++at != end && count < frames.size()) frames[count++] = address_of(*at);
    return frames.first(count);
}

}  // namespace

void find_cpu_access(const Fault& fault) {
    // One thread is here at a time.
    static constinit std::array<Address, 48> frames{};
    static constinit Finding finding;
    const std::span<const Address> stack = stack_of(fault, frames);
    Clues clues;
    for (const Address frame : stack) read_frame(frame, clues);
    read_libraries(clues);

    const auto buffer = [&] {
        const Lock lock(state_lock);
        const SitedBuffer* const found = find_sited_buffer(fault.address);
        return found != nullptr ? std::optional(*found) : std::nullopt;
    }();
    finding.code = "cpu-access";
    const auto or_nothing = [](const char* text) { return text != nullptr ? text : ""; };
    finding.summary =
        Text::format("the CPU touched GPU memory in %s%s%s%s%s",
                     clues.library != nullptr ? clues.library : "unknown code",
                     clues.function != nullptr ? ", within " : "", or_nothing(clues.function),
                     clues.mpi_call != nullptr ? ", during " : "", or_nothing(clues.mpi_call));
    finding.evidence = Text::format("SIGSEGV at %p", pointer_to(fault.address));
    if (buffer) {
        const cache::Allocation& it = buffer->allocation;
        finding.site = site_of(buffer->site);
        finding.evidence =
            Text::format("SIGSEGV at byte %zu of the %zu at %p, device memory from %s on GPU %d",
                         fault.address - it.range.begin, it.range.length(),
                         pointer_to(it.range.begin), maker_of(it.origin), it.device);
    }
    const Advice advice = advice_from(clues);
    finding.cause = Text::format("%s", advice.cause);
    finding.cure = Text::format("%s", advice.cure);
    if (clues.is_in_mpi() && !clues.is_one_sided() && !clues.has_ucx_misjudged() &&
        routing_status() == stack::Status::kIdle) {
        finding.cure = Text::format("%s, or %s", kUseRouting, advice.cure);
    }
    finding.is_fault = true;

    // The innermost frames say who touched it, and the first outside the MPI says who asked.
    auto& kept = finding.touched_by.frames;
    std::size_t count = 0;
    for (const Address frame : stack) {
        if (count < 3 || (count < kept.size() && !is_transport(stack::owner_of(frame))))
            kept[count++] = frame;
    }
    add_finding(finding);
}

}  // namespace mlc::report
