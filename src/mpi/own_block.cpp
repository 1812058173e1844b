#include "mpi/own_block.hpp"

#include <cstring>

#include "mpi/front.hpp"
#include "mpi/pmpi.hpp"

namespace mlc::mpi {
namespace {

using stack::Transport;

// One side of the block, as the call names it now. Its datatype is dense.
struct Side {
    Side(const Call& call, const BufferSlots& slots, int rank)
        : type(slots.types ? abi.handle_at(call.pointer(slots.types), rank)
                           : call.handle(slots.type)),
          count(slots.counts ? call.item(slots.counts, rank, call.entry.is_large)
                             : call.count(slots.count)) {
        if (count != 0) pmpi.Type_size_x(type, &size);
    }

    // Only for a side with displacements.
    Range place(const Call& call, const BufferSlots& slots, int rank) const {
        const Count displacement = call.item(slots.displacements, rank, call.entry.is_large);
        return Range::at(call[slots.address] + displacement * (slots.types ? 1 : size),
                         count * size);
    }

    Handle type;
    Count count;
    Count size = 0;
};

bool is_dense_by_now(const Hop& hop) {
    return hop.buffer.memory != route::Memory::kHost && (hop.hops() || hop.buffer.is_dense);
}

bool is_device_memory(Range range) {
    mlc_info_t info{.struct_size = sizeof info};
    return mlc_query(pointer_to(range.begin), range.length(), &info) == MLC_OK &&
           info.kind == MLC_KIND_DEVICE;
}

bool copy_now(transfer::Gpu& gpu, Range from, Range to) {
    if (!is_device_memory(from) || !is_device_memory(to) || transfer::is_default_stream_busy(gpu))
        return false;
    const layout::Layout run = layout::Layout::run(from.length());
    const transfer::Piece piece{from.begin, &run, run.size(), to.begin, transfer::Place::kDevice};
    return copy_and_wait(gpu, transfer::Direction::kPack, {&piece, 1});
}

}  // namespace

void OwnBlock::spare_the_mpi(Call& call, Operation& operation) {
    const Pattern pattern = call.entry.pattern;
    const Transport transport = abilities().transport;
    if (pattern < Pattern::kGather || pattern > Pattern::kAlltoall ||
        abilities().has_gpu_collectives ||
        (transport != Transport::kOb1 && transport != Transport::kUcx) ||
        !std::ranges::all_of(operation.hops(), is_dense_by_now)) {
        return;
    }
    const Group group(call);
    if (group.is_inter != 0) return;

    // The algorithms count in the datatype of the side that has a block for each rank.
    const std::size_t single = pattern == Pattern::kScatter ? 1 : 0;
    const BufferSlots& slots = call.signature().buffers[single];
    const BufferSlots& other_slots = call.signature().buffers[1 - single];
    const Side side(call, slots, group.rank);
    const Side other(call, other_slots, group.rank);
    if (side.size == 0 || side.count * side.size != other.count * other.size) return;
    if (!slots.counts) {
        call[slots.type] = other.type;
        call[slots.count] = other.count;
        return;
    }

    const bool is_slow = slots.types ? side.type != other.type : transport == Transport::kOb1;
    if (!is_slow || call.entry.form != kBlocking) return;
    transfer::Gpu* const gpu = transfer::gpu_for(operation.hops()[0].buffer.allocation);
    if (gpu != nullptr && gpu == transfer::gpu_for(operation.hops()[1].buffer.allocation) &&
        counts_.resize(2 * static_cast<std::size_t>(group.size)) &&
        copy_now(*gpu, side.place(call, slots, group.rank),
                 other.place(call, other_slots, group.rank))) {
        leave_out(call, group);
    }
}

void OwnBlock::leave_out(Call& call, const Group& group) {
    const std::size_t width = call.entry.is_large ? sizeof(Count) : sizeof(int);
    for (std::size_t side = 0; side < 2; ++side) {
        const Slot slot = call.signature().buffers[side].counts;
        char* const counts = reinterpret_cast<char*>(&counts_[side * group.size]);
        std::memcpy(counts, call.pointer(slot), group.size * width);
        std::memset(counts + group.rank * width, 0, width);
        call[slot] = address_of(counts);
    }
}

}  // namespace mlc::mpi
