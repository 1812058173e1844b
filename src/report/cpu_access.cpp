#include "report/cpu_access.hpp"

#include <execinfo.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

#include "base/names.hpp"
#include "hook/elf_object.hpp"
#include "report/finding.hpp"

namespace mlc::report {
namespace {

struct Advice {
    const char* cause;
    const char* cure;
};

// What the stack and the loaded libraries say.
struct Clues {
    const char* library = nullptr;   // the innermost that is not the C library
    const char* function = nullptr;  // the innermost exported one there
    const char* mpi_call = nullptr;  // the outermost
    bool in_transport = false;
    bool in_ucx = false;
    bool has_ucx_cuda = false;
    bool lacks_cuda = false;
    bool has_cuda_off = false;

    bool is_in(std::string_view part) const {
        return mpi_call != nullptr && std::string_view(mpi_call).find(part) != part.npos;
    }
};

const char* function_at(const hook::Object& object, Address return_address) {
    const char* found = nullptr;
    object.for_each_export([&](const char* name, const Elf64_Sym& symbol) {
        const Range code = Range::at(object.bias() + symbol.st_value, symbol.st_size);
        if (code.contains(return_address - 1)) found = name;
    });
    return found;
}

const char* file_name(const char* path) {
    const char* slash = std::strrchr(path, '/');
    return slash != nullptr ? slash + 1 : path;
}

void read_frame(Address frame, Clues& clues) {
    clues.in_transport = clues.in_transport || is_transport_code(frame);
    hook::for_each_object([&](const hook::Object& object, const char* path) {
        const std::string_view file = file_name(path);
        if (!object.contains(pointer_to(frame)) || file.starts_with("libc.so")) return;
        const char* library = file.empty() ? "the program" : file.data();
        const char* function = function_at(object, frame);
        if (clues.library == nullptr) {
            clues.library = library;
            clues.in_ucx = file.starts_with("libuc");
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
        if (std::string_view(file_name(path)).starts_with("libuct_cuda")) clues.has_ucx_cuda = true;
    });
}

bool is_zero(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && std::string_view(value) == "0";
}

Advice advice_from(const Clues& clues) {
    if (!clues.in_transport && clues.mpi_call == nullptr) {
        return {"host code read or wrote through a device pointer",
                "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged"};
    }
    if (clues.lacks_cuda) {
        return {"this MPI was built without CUDA",
                "use an MPI built with CUDA (`memlocus doctor` tells), or pass it a host copy"};
    }
    if (clues.has_cuda_off) {
        return {"Open MPI's CUDA support is turned off",
                "set OMPI_MCA_opal_cuda_support=1, or pass it a host copy"};
    }
    if (is_zero("MPIR_CVAR_ENABLE_GPU") || is_zero("MVP_ENABLE_GPU")) {
        return {"the MPI's GPU support is turned off",
                "set MPIR_CVAR_ENABLE_GPU=1 (MVP_ENABLE_GPU=1 for MVAPICH)"};
    }
    if (clues.is_in("ccumulate") || clues.is_in("Fetch_and_op") || clues.is_in("MPI_Win_")) {
        return {"this MPI does one-sided operations, such as MPI_Accumulate, on the CPU",
                "keep the window and the origin buffer in host or managed memory"};
    }
    if (clues.in_ucx) {
        return {clues.has_ucx_cuda ? "UCX took the buffer for host memory"
                                   : "UCX has not loaded its CUDA modules",
                "use a UCX built with CUDA, and unset UCX_TLS or add cuda_copy and cuda_ipc to it"};
    }
    return {
        "this MPI does the operation on the CPU, as it may for nonblocking and local reductions "
        "and for MPI_Accumulate",
        "use a blocking collective (MPI_Allreduce for MPI_Iallreduce), or pass it host or "
        "managed memory"};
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
    // Static, since the handler may be on a small stack. One thread is here at a time.
    static constinit std::array<Address, 48> frames{};
    static constinit Finding finding;
    const std::span<const Address> stack = stack_of(fault, frames);
    Clues clues;
    for (const Address frame : stack) read_frame(frame, clues);
    read_libraries(clues);

    const auto buffer = [&] {
        const Lock lock(state_lock);
        return sited_buffer_at(fault.address);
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
        finding.evidence = Text::format(
            "SIGSEGV at byte %zu of the %zu at %p, device memory of origin %s on GPU %d",
            fault.address - it.range.begin, it.range.length(), pointer_to(it.range.begin),
            name_of(it.origin), it.device);
    }
    const Advice advice = advice_from(clues);
    finding.cause = Text::format("%s", advice.cause);
    finding.cure = Text::format("%s", advice.cure);
    finding.cost_microseconds = 86'400'000'000;  // a day: nothing slow outranks a crash

    // The innermost frames say who touched it, and the first outside the MPI says who asked.
    auto& kept = finding.touched_by.frames;
    std::size_t count = 0;
    for (const Address frame : stack) {
        if (count < 3 || (count < kept.size() && !is_transport_code(frame))) kept[count++] = frame;
    }
    add_finding(finding);
}

}  // namespace mlc::report
