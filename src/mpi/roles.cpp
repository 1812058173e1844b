#include "mpi/roles.hpp"

#include "mpi/pmpi.hpp"

namespace mlc::mpi {
namespace {

// Lists the sources, or the destinations. Without a topology there are none.
bool list_neighbours(const Group& group, bool sources, SmallVector<int, 8>& ranks) {
    int topology = 0;
    int count = 0;
    pmpi.Topo_test(group.handle, &topology);
    if (topology == abi.topology.cartesian) {
        pmpi.Cartdim_get(group.handle, &count);
        if (!ranks.resize(2 * static_cast<std::size_t>(count))) return false;
        for (int axis = 0; axis < count; ++axis) {
            int* const pair = &ranks[2 * static_cast<std::size_t>(axis)];
            pmpi.Cart_shift(group.handle, axis, 1, pair, pair + 1);
        }
    } else if (topology == abi.topology.graph) {
        pmpi.Graph_neighbors_count(group.handle, group.rank, &count);
        if (!ranks.resize(count)) return false;
        pmpi.Graph_neighbors(group.handle, group.rank, count, ranks.begin());
    } else if (topology == abi.topology.distributed_graph) {
        int out = 0;
        int is_weighted = 0;
        pmpi.Dist_graph_neighbors_count(group.handle, &count, &out, &is_weighted);
        const auto most = static_cast<std::size_t>(std::max(count, out)) + 1;
        if (!ranks.resize(3 * most)) return false;
        int* const wanted = ranks.begin();
        int* const others = wanted + most;
        int* const weights = others + most;
        pmpi.Dist_graph_neighbors(group.handle, count, sources ? wanted : others, weights, out,
                                  sources ? others : wanted, weights);
        return ranks.resize(sources ? count : out);
    }
    return true;
}

// A count that the MPI will refuse leaves the buffer without parts.
void share_out_reduction(const Call& call, const Group& group, Role& role) {
    const BufferSlots& slots = call.signature().buffers[0];
    if (slots.counts && call[slots.counts] == 0) return;
    const auto count_of = [&](int rank) {
        return slots.counts ? call.item(slots.counts, rank, call.entry.is_large)
                            : call.count(slots.count);
    };
    Count total = 0;
    for (int rank = 0; rank < group.size; ++rank) {
        if (count_of(rank) < 0 || __builtin_add_overflow(total, count_of(rank), &total)) return;
    }
    role.parts = 1;
    role.written_count = count_of(group.rank);
    role.count = role.is_read ? total : role.written_count;
}

bool find_collective_role(const Call& call, bool is_result, Role& role) {
    const Group group(call);
    const Pattern pattern = call.entry.pattern;
    const bool is_in_place = is_result && call[call.signature().buffers[0].address] == abi.in_place;
    const auto use = [&](bool is_used, int parts) { role.parts = is_used ? parts : 0; };
    if (is_in_place && (pattern == Pattern::kGather || pattern == Pattern::kAllgather)) {
        role.own_part = group.rank;
    } else if (is_in_place) {
        role.is_read = true;
    }
    switch (pattern) {
        case Pattern::kBcast:
            use(group.is_root || group.is_member, 1);
            role.is_read = group.is_root;
            role.is_written = !group.is_root;
            break;
        case Pattern::kGather:
            is_result ? use(group.is_root, group.peers) : use(group.is_member, 1);
            break;
        case Pattern::kScatter:
            is_result ? use(group.is_member, 1) : use(group.is_root, group.peers);
            break;
        case Pattern::kAllgather: use(true, is_result ? group.peers : 1); break;
        case Pattern::kAlltoall: use(true, group.peers); break;
        case Pattern::kNeighborAllgather:
        case Pattern::kNeighborAlltoall:
            if (!list_neighbours(group, is_result, role.neighbours)) return false;
            role.parts = role.neighbours.size();
            role.rank = group.rank;
            if (pattern == Pattern::kNeighborAllgather && !is_result) {
                use(role.parts != 0, 1);
                role.neighbours.clear();  // they all get that one part
            }
            break;
        case Pattern::kReduce: use(is_result ? group.is_root : group.is_member, 1); break;
        case Pattern::kExscan:
            role.is_written = is_result && group.rank != 0;
            use(role.is_read || role.is_written, 1);
            break;
        case Pattern::kReduceScatter: share_out_reduction(call, group, role); break;
        default: use(true, 1); break;
    }
    return true;
}

bool has_peer(const Call& call, Slot peer) { return !peer || call.integer(peer) != abi.no_process; }

}  // namespace

bool is_void(const Call& call) {
    const Signature& signature = call.signature();
    const auto is = [&](Slot slot, Handle null) {
        return slot && (call.handle(slot) == null || call.handle(slot) == 0);
    };
    const auto is_missing = [&](Slot slot) { return slot && call[slot] == 0; };
    return is(signature.communicator, abi.null_communicator) ||
           is(signature.window, abi.null_window) || is_missing(signature.file) ||
           is_missing(signature.request) || is_missing(signature.position);
}

bool find_role(const Call& call, std::size_t buffer, Role& role) {
    const Signature& signature = call.signature();
    const BufferSlots& slots = signature.buffers[buffer];
    if (call[slots.address] == abi.in_place) return true;
    role.is_read = slots.is_read;
    role.is_written = slots.is_written;
    if (call.entry.pattern != Pattern::kPlain) return find_collective_role(call, buffer == 1, role);

    if (signature.window) {
        const bool is_ignored =
            role.is_read && signature.op && call.handle(signature.op) == abi.no_op;
        role.parts = has_peer(call, signature.destination) && !is_ignored ? 1 : 0;
        if (!slots.count) role.count = 1;
        return true;
    }
    role.is_written = role.is_written && has_peer(call, signature.source);
    role.is_read = role.is_read && has_peer(call, signature.destination);
    // MPI_Sendrecv_replace packs its buffer before it looks at its peers.
    role.parts = role.is_read || role.is_written || (slots.is_read && slots.is_written) ? 1 : 0;
    return true;
}

Group::Group(const Call& call) : handle(call.handle(call.signature().communicator)) {
    pmpi.Comm_test_inter(handle, &is_inter);
    pmpi.Comm_rank(handle, &rank);
    pmpi.Comm_size(handle, &size);
    peers = size;
    if (is_inter != 0) pmpi.Comm_remote_size(handle, &peers);

    const Slot slot = call.signature().destination;
    const int root = slot ? call.integer(slot) : abi.no_process;
    is_root = root == (is_inter != 0 ? abi.root : rank);
    is_member = root >= 0 && root < peers;
}

}  // namespace mlc::mpi
