#include "mpi/waits.hpp"

#include <sched.h>

#include <atomic>

#include "base/clock.hpp"
#include "mpi/front.hpp"
#include "mpi/pmpi.hpp"
#include "transfer/first_waits.hpp"

namespace mlc::mpi {
namespace {

using namespace std::chrono_literals;
using stack::Patience, stack::Transport;

Patience now() { return Patience(nanoseconds_now() / 1000); }

// To its transport. Open MPI copies any other buffer through the host itself.
bool stock_passes_on(const Buffer& buffer, stack::Use use) {
    return buffer.is_contiguous && buffer.is_dense && use != stack::Use::kFile &&
           abilities().takes_device_memory(use, true);
}

}  // namespace

Patience patience_for(const Buffer& buffer, stack::Use use) {
    const stack::Abilities& mpi = abilities();
    // An MPI without CUDA takes managed memory too, and waits for nothing.
    const bool knows_cuda = mpi.takes_device_memory(stack::Use::kCollective, true);
    constexpr std::uint64_t kLongMessage = 32 << 10;
    const bool is_long_receive = use == stack::Use::kMessage && !buffer.parts()[0].is_read &&
                                 buffer.allocation.kind == MLC_KIND_DEVICE &&
                                 buffer.size >= kLongMessage;
    const Patience patience = mpi.patience(use, buffer.is_contiguous, is_long_receive);
    if (buffer.allocation.kind == MLC_KIND_MANAGED && !knows_cuda)
        return std::min<Patience>(patience, 1s);
    // A cudaMemcpy may still be under way at a buffer's first use. Stock hides that by being slow.
    return buffer.age == Age::kFirstUse ? std::max(patience, 200us) : patience;
}

// A test of an open request does that in every MPI. A probe would need a communicator, and MPICH's
// of MPI_COMM_SELF moves nothing.
void drive_progress() {
    Handle request = 0;
    int has_ended = 0;
    Status status{};
    if (pmpi.Grequest_start([](void*, void*) { return kSuccess; }, [](void*) { return kSuccess; },
                            [](void*, int) { return kSuccess; }, nullptr, &request) != kSuccess) {
        return;
    }
    pmpi.Test(&request, &has_ended, &status);
    pmpi.Grequest_complete(request);
    pmpi.Request_free(&request);
}

bool wait_for_default_stream(transfer::Gpu& gpu, stream::DefaultStream::Point point,
                             Patience patience) {
    if (transfer::has_default_stream_passed(gpu, point)) return true;
    for (const Patience start = now(); now() - start < patience; sched_yield()) {
        if (transfer::has_default_stream_passed(gpu, point)) return true;
        drive_progress();
    }
    return false;
}

bool default_stream_drains_soon(transfer::Gpu& gpu) {
    static constinit std::atomic<bool> has_missed{false};
    const bool drains = wait_for_default_stream(gpu, {}, has_missed ? 0ms : 20ms);
    has_missed.store(!drains, std::memory_order_relaxed);
    return drains;
}

void keep_memory_operations_synchronous(const Buffer& buffer, stack::Use use) {
    const stack::Abilities& mpi = abilities();
    const bool is_smcudas =
        mpi.transport == Transport::kOb1 && buffer.memory == route::Memory::kNew;
    // VMM memory has no such attribute.
    const bool marks_buffer = buffer.age == Age::kFirstUse && (mpi.is_over_ucx() || is_smcudas) &&
                              buffer.allocation.origin != MLC_ORIGIN_VMM;
    const bool marks_context = mpi.flags_contexts && buffer.allocation.kind == MLC_KIND_DEVICE &&
                               stock_passes_on(buffer, use);
    transfer::Gpu* const gpu =
        marks_buffer || marks_context ? transfer::gpu_for(buffer.allocation) : nullptr;
    if (gpu == nullptr) return;
    if (marks_buffer) transfer::set_synchronous_memory_operations(*gpu, buffer.allocation);
    if (marks_context) transfer::make_context_synchronous(*gpu);
}

}  // namespace mlc::mpi
