#include "mpi/routine.hpp"

#include "mpi/buffer.hpp"
#include "mpi/front.hpp"
#include "mpi/self_sends.hpp"
#include "transfer/turns.hpp"

namespace mlc::mpi {
namespace {

bool is_host_buffer(const Call& call, const BufferSlots& slots) {
    return address_decides(slots, call.arguments) && is_host_address(call[slots.address]);
}

bool is_routine_buffer(const Call& call, const BufferSlots& slots) {
    mlc_info_t allocation{.struct_size = sizeof allocation};
    if (mlc_query(call.pointer(slots.address), 1, &allocation) != MLC_OK ||
        allocation.kind != MLC_KIND_DEVICE)
        return false;
    const bool is_pooled = allocation.origin == MLC_ORIGIN_POOL && abilities().is_over_ucx();
    if (!is_pooled && !is_established(allocation)) return false;
    note_gpu_buffer(allocation);
    const Count count = call.count(slots.count);
    const Slot peer = slots.is_read ? call.signature().destination : call.signature().source;
    if (count <= 0 || call.integer(peer) == abi.no_process) return false;
    const std::uint64_t size = count * plain_size_of(call.handle(slots.type));
    const route::Message message{
        .memory = is_pooled ? route::Memory::kUnshareable : route::Memory::kEstablished,
        .use = call.entry.use,
        .is_contiguous = true,
        .size = size,
        .overlaps = call.overlaps,
        .takes_turns = is_pooled && transfer::takes_turns(),
        .is_among_threads = is_among_threads()};
    const route::Choice choice = choose(message, abilities());
    call.note(&slots - call.signature().buffers.data(), call[slots.address], choice);
    return size != 0 && choice.way == route::Way::kDirect;
}

}  // namespace

bool is_on_host(const Call& call) {
    return std::ranges::all_of(call.signature().used_buffers(), [&](const BufferSlots& slots) {
        return is_host_buffer(call, slots);
    });
}

bool is_routine_message(const Call& call) {
    const Signature& signature = call.signature();
    const auto is_routine = [&](const BufferSlots& slots) {
        return is_routine_buffer(call, slots);
    };
    return call.entry.use == stack::Use::kMessage && !signature.message &&
           call.entry.form != kPersistent &&
           std::ranges::all_of(signature.used_buffers(), is_routine) && !is_to_self(call);
}

}  // namespace mlc::mpi
