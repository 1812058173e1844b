// Tells the report of the moments in an MPI's life that it could not see for itself.
#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "hook/interpose/symbols.hpp"
#include "memlocus.h"
#include "report/deaths.hpp"

namespace mlc::adapter {
namespace {

using report::Milestone;

// A pointer in Open MPI and an int in MPICH. Either arrives in one register.
using Communicator = std::uintptr_t;

constexpr int kOpalError = -1;

// The MPI ends the process with _exit, or has its launcher kill it.
int abort_through(void* original, Communicator communicator, int code) {
    report::reach(Milestone::kAbort);
    if (original == nullptr) std::_Exit(code);
    return reinterpret_cast<int (*)(Communicator, int)>(original)(communicator, code);
}

}  // namespace

extern "C" MLC_API int MPI_Abort(Communicator communicator, int code) {
    return abort_through(hook::original_for("MPI_Abort", __builtin_return_address(0)), communicator,
                         code);
}

// Fortran's bindings and profilers call this one.
extern "C" MLC_API int PMPI_Abort(Communicator communicator, int code) {
    return abort_through(hook::original_for("PMPI_Abort", __builtin_return_address(0)),
                         communicator, code);
}

// Its first call sets Open MPI's signal handlers. The function that does so is out of our reach
// where the library binds its own calls, as Ubuntu's does.
extern "C" MLC_API int opal_init_util(int* argc, char*** argv) {
    auto* original = reinterpret_cast<decltype(&opal_init_util)>(
        hook::original_for("opal_init_util", __builtin_return_address(0)));
    if (original == nullptr) return kOpalError;
    static constinit std::atomic<bool> was_called{false};
    if (was_called.exchange(true)) return original(argc, argv);
    report::reach(Milestone::kBeforeHandlers);
    const int status = original(argc, argv);
    report::reach(Milestone::kAfterHandlers);
    return status;
}

}  // namespace mlc::adapter
