#include "adapter/mpich/attach.hpp"

#include <array>
#include <atomic>

#include "adapter/core_access.hpp"
#include "adapter/mpich/calls.hpp"
#include "adapter/mpich/handles.hpp"
#include "adapter/mpich/pointers.hpp"
#include "adapter/mpich/reset.hpp"
#include "adapter/mpich/slots.hpp"
#include "adapter/symbols.hpp"

namespace mlc::adapter::mpich {

constinit Calls call{};

namespace {

constexpr const char* kFirstCall = "cudaGetDeviceCount";

// One MPI is served. Changed under the loader's list lock, and not once that MPI has started.
struct Awaited {
    hook::Object library;
    hook::Import first_call;
    void* former;  // what that slot held
};
constinit std::optional<Awaited> awaited;
constinit std::atomic<bool> has_started{false};

void leave_alone(const char* why) {
    report_outcome({"mpich", false}, "MPICH is left alone: %s", why);
}

void attach(const hook::Object& mpi) {
    if (!is_enabled("MEMLOCUS_MPICH")) return leave_alone("MEMLOCUS_MPICH is no");
    void* const scope = library_at(mpi.dynamic_section());
    // cudaPointerAttributes was laid out differently before 11.0.
    if (find_symbol(scope, "cudaMallocAsync") == nullptr) {
        return leave_alone("its CUDA runtime is older than 11.2");
    }
    bool is_complete = bind(scope, "cuCtxGetCurrent", call.current_context) &&
                       bind(scope, "cuThreadExchangeStreamCaptureMode", call.exchange_capture_mode);
    bind(scope, "cuCtxGetId", call.context_id);

    const auto replace = [&]<class Function>(const char* name, Function*& original,
                                             Function* ours) {
        if (const std::optional<hook::Import> import = import_of(mpi, name)) {
            original = reinterpret_cast<Function*>(destination(mpi, *import, *import->slot));
            is_complete = is_complete && original != nullptr;
        }
        return Store{name, reinterpret_cast<const void*>(ours)};
    };
    const std::array stores{
        replace("cudaPointerGetAttributes", call.pointer_attributes, pointer_attributes),
        replace("cuMemGetAddressRange_v2", call.address_range, address_range),
        replace("cudaIpcGetMemHandle", call.get_handle, get_handle),
        replace("cudaIpcCloseMemHandle", call.close_handle, release<&Calls::close_handle>),
        replace("cudaFree", call.free_device, release<&Calls::free_device>),
        replace("cudaFreeHost", call.free_host, release<&Calls::free_host>),
        replace("cudaHostUnregister", call.unregister, release<&Calls::unregister>),
        replace("cudaStreamCreateWithFlags", call.create_stream, create_stream),
        replace("cudaStreamDestroy", call.destroy_stream, destroy_stream),
    };
    if (!is_complete || call.pointer_attributes == nullptr || call.address_range == nullptr) {
        return leave_alone("it does not call CUDA as MPICH 4.1 to 5.0 do");
    }
    note_free_functions(mpi.definition_of("cuMemFree_v2"), mpi.definition_of("cudaFree"));

    std::optional<Text> obstacle;
    hook::with_loader_lock([&] { obstacle = store_in_slots(mpi, stores); });
    if (obstacle) return leave_alone(obstacle->c_str());
    report_outcome({"mpich", true}, "answering MPICH's pointer checks, and guarding its IPC");
}

// MPICH calls this only a few times, so it stays in the slot.
Result on_first_call(int* count) {
    if (!awaited) return cuda::kNotInitialized;
    if (!has_started.exchange(true)) {
        start();
        attach(awaited->library);
    }
    auto* const original = reinterpret_cast<decltype(&on_first_call)>(
        destination(awaited->library, awaited->first_call, awaited->former));
    return original != nullptr ? original(count) : cuda::kNotInitialized;
}

bool is_awaited(const hook::Object& object) {
    return awaited && object.contains(static_cast<void*>(awaited->first_call.slot)) &&
           object.dynamic_section() == awaited->library.dynamic_section() &&
           *awaited->first_call.slot == reinterpret_cast<void*>(on_first_call);
}

}  // namespace

void await_start(const LoadOrder& order) {
    if (has_started || std::ranges::any_of(order.all, is_awaited)) return;
    for (const hook::Object& object : order.fresh) {
        if (object.definition_of("MPIR_Dup_fn") == nullptr) continue;
        const std::optional<hook::Import> import = import_of(object, kFirstCall);
        if (!import) continue;
        awaited = Awaited{object, *import, *import->slot};
        const Store store{kFirstCall, reinterpret_cast<const void*>(on_first_call)};
        if (!store_in_slots(object, {&store, 1})) return;
    }
}

}  // namespace mlc::adapter::mpich
