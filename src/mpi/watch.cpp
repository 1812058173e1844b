#include "mpi/watch.hpp"

#include <atomic>

#include "mpi/pmpi.hpp"
#include "mpi/roles.hpp"
#include "mpi/sync_check.hpp"
#include "report/collector.hpp"
#include "transfer/gpu.hpp"
#include "transfer/turns.hpp"

namespace mlc::mpi {
namespace {

using report::TimedCall;

// Before the call, during which another thread may free the datatype. The MPI will refuse the
// arguments that this leaves out.
void measure(const Call& call, std::size_t index, report::Passed& passed) {
    const BufferSlots& slots = call.signature().buffers[index];
    Role role;
    if (slots.packed_size || !find_role(call, index, role) ||
        (slots.counts && call[slots.counts] == 0) || (slots.types && call[slots.types] == 0))
        return;
    for (std::size_t part = 0; part < role.parts; ++part) {
        const Count count = count_of(call, slots, role, part);
        if (count <= 0) continue;
        const Handle type =
            slots.types ? abi.handle_at(call.pointer(slots.types), part) : call.handle(slots.type);
        Count size = 0;
        if (abi.may_be_type(type)) pmpi.Type_size_x(type, &size);
        if (role.reads(part)) passed.sent += static_cast<std::uint64_t>(count) * size;
        if (role.writes(part))
            passed.received +=
                static_cast<std::uint64_t>(role.written_count >= 0 ? role.written_count : count) *
                size;
    }
}

// A program that passes only host buffers takes turns too, but nothing else would claim its card.
bool takes_turns() {
    constexpr unsigned kCallsBetweenLooks = 64;
    static constinit std::atomic<bool> has_card{false};
    static constinit thread_local unsigned calls = 0;
    if (!has_card.load(std::memory_order_relaxed) && calls++ % kCallsBetweenLooks == 0)
        has_card = transfer::gpu_of_thread() != nullptr;
    return transfer::takes_turns();
}

void record(const TimedCall& timed, report::Deeds deeds) {
    deeds.takes_turns = takes_turns();
    timed.record(deeds);
}

}  // namespace

int watch(const Call& call, const void* caller, int (*serve)(Call)) {
    if (TimedCall::is_nested(caller)) return serve(call);
    const Signature& signature = call.signature();
    std::array<report::Passed, Signature::kMostBuffers> buffers{};
    Call noted = call;
    noted.notes = buffers.data();
    const bool is_measured = report::is_collecting() && !is_void(call);
    for (std::size_t index = 0; is_measured && index < signature.buffer_count; ++index)
        measure(call, index, buffers[index]);

    TimedCall timed(call.entry.name.data(), caller);
    SyncCheck check(noted, timed);
    const int result = serve(noted);
    timed.stop();
    if (!report::is_collecting()) return result;

    report::Deeds deeds{.is_persistent = call.entry.form == kPersistent};
    if (result == kSuccess && is_measured) {
        deeds.buffers = {buffers.data(), signature.buffer_count};
        if (signature.request) deeds.request = abi.handle_at(call.pointer(signature.request), 0);
        check.follow(deeds.request);
    }
    record(timed, deeds);
    return result;
}

int watch(const char* name, const void* caller, Requests requests, FunctionRef<int()> serve) {
    if (TimedCall::is_nested(caller)) return serve();
    SmallVector<report::Request, 16> handles;
    for (int index = 0; requests.handles != nullptr && index < requests.count; ++index) {
        const Handle handle = abi.handle_at(requests.handles, index);
        if (handle != abi.null_request) static_cast<void>(handles.add(handle));
    }
    report::Deeds deeds;
    (requests.are_started ? deeds.started : deeds.awaited) =
        std::span(handles.begin(), handles.size());

    TimedCall timed(name, caller);
    SyncCheck::before_start(deeds.started, timed);
    SyncCheck::before_completion(deeds.awaited, timed);
    const int result = serve();
    timed.stop();
    SyncCheck::after_start(deeds.started, timed);
    if (report::is_collecting()) record(timed, deeds);
    return result;
}

void watch_free(const void* request) {
    if (request == nullptr) return;
    const Handle handle = abi.handle_at(request, 0);
    SyncCheck::before_free(handle);
    report::note_freed_request(handle);
}

}  // namespace mlc::mpi
