// What a call does with each of its buffers on this rank. An argument that is insignificant here
// may hold anything, so this comes before any look at it.
#pragma once

#include "base/small_vector.hpp"
#include "mpi/call.hpp"

namespace mlc::mpi {

// A buffer has a part for each peer, or just one.
struct Role {
    bool reads(std::size_t part) const { return (is_read && has_peer(part)) || part == own_part; }
    bool writes(std::size_t part) const { return is_written && has_peer(part) && part != own_part; }
    bool has_peer(std::size_t part) const {
        return part >= neighbours.size() || neighbours[part] != abi.no_process;
    }
    bool is_own_neighbour(std::size_t part) const {
        return part < neighbours.size() && neighbours[part] == rank;
    }

    std::size_t parts = 0;  // none if the buffer is insignificant
    bool is_read = false;
    bool is_written = false;
    std::size_t own_part = SIZE_MAX;  // in place: it is read, and stays as it is
    SmallVector<int, 8> neighbours;
    int rank = 0;  // among those

    // Where the call's arguments do not give these.
    Count count = -1;
    Count written_count = -1;  // from the start, if that is less than all
};

// The MPI will refuse the call, or touch no buffer.
bool is_void(const Call& call);

// False if memory ran out.
[[nodiscard]] bool find_role(const Call& call, std::size_t buffer, Role& role);

// How many elements one part has.
inline Count count_of(const Call& call, const BufferSlots& slots, const Role& role,
                      std::size_t part) {
    if (role.count >= 0) return role.count;
    return slots.counts ? call.item(slots.counts, part, call.entry.is_large)
                        : call.count(slots.count);
}

// The ranks of a collective.
struct Group {
    explicit Group(const Call& call);

    bool has_one_rank() const { return is_inter == 0 && size == 1; }

    Handle handle;
    int is_inter = 0;
    int rank = 0;
    int size = 0;
    int peers = 0;
    bool is_root = false;
    bool is_member = false;  // it sends to the root, or receives from it, even if it is the root
};

}  // namespace mlc::mpi
