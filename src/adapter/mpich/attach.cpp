#include "adapter/mpich/attach.hpp"

#include <array>
#include <atomic>
#include <string_view>

#include "adapter/mpich/calls.hpp"
#include "adapter/mpich/captures.hpp"
#include "adapter/mpich/handles.hpp"
#include "adapter/mpich/pointers.hpp"
#include "adapter/mpich/reset.hpp"
#include "adapter/outcome.hpp"
#include "adapter/presence.hpp"
#include "cuda/driver.hpp"
#include "hook/interpose/symbols.hpp"
#include "hook/slot_destination.hpp"
#include "hook/slots.hpp"
#include "transfer/overrides.hpp"

namespace mlc::adapter::mpich {

constinit Calls call{};

namespace {

constexpr std::string_view kFirstCall = "cudaGetDeviceCount";

// One MPI is served. Changed under the loader's list lock, and not once that MPI has started.
struct Awaited {
    hook::Object library;
    hook::Import first_call;
    void* former;  // what that slot held
};
constinit std::optional<Awaited> awaited;
constinit std::atomic<bool> has_started{false};

Result copy(void* to, const void* from, std::size_t size, int kind, cuda::Stream stream) {
    const transfer::TransportCall transports;
    return call.copy(to, from, size, kind, stream);
}

void attach(const hook::Object& mpi) {
    const Decision decision{Software::kMpich};
    if (decision.is_switched_off()) return;
    // cudaPointerAttributes was laid out differently before 11.0.
    if (hook::find_symbol(hook::library_at(mpi.dynamic_section()), "cudaMallocAsync") == nullptr) {
        return decision.leave_alone("its CUDA runtime is older than 11.2");
    }
    std::array patches{
        call.pointer_attributes.patch("cudaPointerGetAttributes", pointer_attributes),
        call.address_range.patch("cuMemGetAddressRange_v2", address_range),
        call.get_handle.patch("cudaIpcGetMemHandle", get_handle),
        call.close_handle.patch("cudaIpcCloseMemHandle", release<&Calls::close_handle>),
        call.free_device.patch("cudaFree", release<&Calls::free_device>),
        call.free_host.patch("cudaFreeHost", release<&Calls::free_host>),
        call.unregister.patch("cudaHostUnregister", release<&Calls::unregister>),
        call.copy.patch("cudaMemcpyAsync", copy),
        call.create_stream.patch("cudaStreamCreateWithFlags", create_stream),
        call.destroy_stream.patch("cudaStreamDestroy", destroy_stream),
        relax<"cudaEventQuery", cuda::Handle>(),
        relax<"cudaStreamQuery", cuda::Stream>(),
        relax<"cudaStreamSynchronize", cuda::Stream>(),
        relax<"cudaMalloc", void**, std::size_t>(),
        relax<"cudaMallocHost", void**, std::size_t>(),
        relax<"cudaMallocManaged", void**, std::size_t, unsigned>(),
        relax<"cudaHostRegister", void*, std::size_t, unsigned>(),
        relax<"cudaIpcOpenMemHandle", void**, cuda::IpcHandle, unsigned>(),
    };
    if (cuda::notice_driver() == nullptr || !mpi.imports(patches[0].name) ||
        !mpi.imports(patches[1].name)) {
        return decision.leave_alone("it does not call CUDA as MPICH 4.1 to 5.0 do");
    }
    note_free_functions(mpi.definition_of("cuMemFree_v2"), mpi.definition_of("cudaFree"));
    if (const auto obstacle = hook::patch_imports_of(mpi.dynamic_section(), patches)) {
        return decision.leave_alone(obstacle->c_str(), stack::Status::kUnreached);
    }
    transfer::serve_transports();
    decision.take_effect(Text::format("answering MPICH's pointer checks, and guarding its IPC"));
}

// MPICH calls this only a few times, so it stays in the slot.
Result on_first_call(int* count) {
    if (!awaited) return cuda::kNotInitialized;
    if (!has_started.exchange(true)) {
        start();
        attach(awaited->library);
    }
    hook::Import as_it_was = awaited->first_call;
    as_it_was.slot = &awaited->former;
    const hook::ObjectRef mpi{awaited->library,
                              hook::library_at(awaited->library.dynamic_section())};
    auto* const original =
        reinterpret_cast<decltype(&on_first_call)>(hook::destination_of(mpi, as_it_was));
    return original != nullptr ? original(count) : cuda::kNotInitialized;
}

bool is_awaited(const hook::Object& object) {
    return awaited && object.contains(static_cast<void*>(awaited->first_call.slot)) &&
           object.dynamic_section() == awaited->library.dynamic_section() &&
           *awaited->first_call.slot == reinterpret_cast<void*>(on_first_call);
}

}  // namespace

void await_start(const hook::LoadOrder& order) {
    if (has_started || std::ranges::any_of(order.all, is_awaited)) return;
    bool is_awaiting = false;
    for (const hook::Object& object : order.fresh) {
        if (is_awaiting || !holds(Software::kMpich, object)) continue;
        object.for_each_import([&](const hook::Import& import) {
            if (is_awaiting || import.name != kFirstCall) return;
            awaited = Awaited{object, import, *import.slot};
            const hook::SlotStore store{import.slot, reinterpret_cast<const void*>(on_first_call)};
            is_awaiting = !hook::store_in_slots({&store, 1});
        });
    }
}

}  // namespace mlc::adapter::mpich
