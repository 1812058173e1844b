#include "mpi/local_copies.hpp"

#include "base/log.hpp"
#include "mpi/front.hpp"
#include "mpi/operation.hpp"
#include "mpi/waits.hpp"
#include "report/span.hpp"

namespace mlc::mpi {
namespace {

using route::Memory;
using transfer::Direction, transfer::Gpu, transfer::Place;

// Null unless a kernel should reach all of the buffer, and may start now.
Gpu* ready_gpu_of(const Buffer& buffer, bool may_wait = true) {
    if (!suits_a_kernel(buffer) || abilities().transport == stack::Transport::kUnknown)
        return nullptr;
    Gpu* const gpu = transfer::gpu_for(buffer.allocation);
    return gpu != nullptr && !(may_wait && transfer::is_default_stream_busy(*gpu)) ? gpu : nullptr;
}

bool copy(Gpu& gpu, Direction direction, const Part& part, std::uint64_t length, Address packed,
          Place place) {
    const transfer::Piece piece{part.base, &part.layout, length, packed, place};
    return copy_and_wait(gpu, direction, {&piece, 1});
}

Address start_of(const Part& part) { return part.base + part.layout.offset(); }

// The native representation is the packed bytes, in every MPI.
bool pack_or_unpack(const Call& call, const Buffer& from, const Buffer& to) {
    const Signature& signature = call.signature();
    const bool packs = static_cast<bool>(signature.buffers[1].packed_size);
    const BufferSlots& slots = signature.buffers[packs ? 1 : 0];
    const Buffer& typed = packs ? from : to;
    const Count position = call.item(signature.position, 0, call.entry.is_large);
    const Count end = position + static_cast<Count>(typed.size);
    if (position < 0 || end > call.count(slots.packed_size) || call[slots.address] == 0)
        return false;

    if ((packs ? to : from).memory != Memory::kHost) {
        if (!copy_on_gpu(from, to, stack::Use::kAccumulate)) return false;
    } else if (Gpu* const gpu = ready_gpu_of(typed);
               gpu == nullptr ||
               !copy(*gpu, packs ? Direction::kPack : Direction::kUnpack, typed.parts()[0],
                     typed.size, call[slots.address] + position, Place::kPageable)) {
        return false;
    }
    if (call.entry.is_large) {
        *static_cast<Count*>(call.pointer(signature.position)) = end;
    } else {
        *static_cast<int*>(call.pointer(signature.position)) = static_cast<int>(end);
    }
    return true;
}

}  // namespace

bool suits_a_kernel(const Buffer& buffer) {
    return buffer.memory != Memory::kHost && buffer.memory != Memory::kManagedOnCpu &&
           buffer.parts().size() == 1 && !buffer.parts()[0].is_scattered;
}

bool copy_on_gpu(const Buffer& from, const Buffer& to, stack::Use use) {
    if (to.size < from.size || !suits_a_kernel(from) || !suits_a_kernel(to)) return false;
    const auto is_patient = [&](const Buffer& buffer) {
        return patience_for(buffer, use) != stack::Patience::zero();
    };
    Gpu* const gpu = ready_gpu_of(from, is_patient(from) || is_patient(to));
    if (gpu == nullptr || transfer::gpu_for(to.allocation) != gpu) return false;
    const report::Span span("one copy");
    const Part& source = from.parts()[0];
    const Part& target = to.parts()[0];
    MLC_DEBUG_LOG("mpi: one copy on the GPU, %zu bytes from %p to %p", from.size,
                  pointer_to(source.base), pointer_to(target.base));
    if (to.is_contiguous)
        return copy(*gpu, Direction::kPack, source, from.size, start_of(target), Place::kDevice);
    if (from.is_contiguous)
        return copy(*gpu, Direction::kUnpack, target, from.size, start_of(source), Place::kDevice);
    if (source.layout.has_shape_of(target.layout) &&
        copy_alike(*gpu, source.layout, source.base,
                   layout::minus(start_of(target), start_of(source)))) {
        return true;
    }
    const auto between = transfer::Staging::take(gpu, Place::kDevice, from.size);
    return between &&
           copy(*gpu, Direction::kPack, source, from.size, between.address(), Place::kDevice) &&
           copy(*gpu, Direction::kUnpack, target, from.size, between.address(), Place::kDevice);
}

bool copy_in_place_of(const Call& call, Operation& operation) {
    const Signature& signature = call.signature();
    if (call.entry.form != kBlocking || signature.buffer_count != 2) return false;
    const Buffer& from = operation.hops()[0].buffer;
    const Buffer& to = operation.hops()[1].buffer;
    if (signature.position) return !signature.representation && pack_or_unpack(call, from, to);
    const Pattern pattern = call.entry.pattern;
    return pattern >= Pattern::kGather && pattern <= Pattern::kAlltoall && from.peers == 1 &&
           from.size == to.size && Group(call).has_one_rank() &&
           copy_on_gpu(from, to, call.entry.use);
}

}  // namespace mlc::mpi
