#pragma once

#include "allocation.hpp"
#include "stream.hpp"

namespace mlc::sim {

struct Pool : Object {
    // A free that its stream has not reached. The piece ends when it does.
    struct QueuedFree {
        std::weak_ptr<Piece> piece;
        Positions after;
    };

    std::vector<QueuedFree> queued_frees;
    std::map<uint64_t, size_t> unseen_frees;  // the longest of each stream, by its id
    PoolProperties properties{};
    std::shared_ptr<Space> space;
    std::shared_ptr<Heap> heap;     // null in an imported pool
    std::shared_ptr<File> foreign;  // the exporter's memory, in an imported pool
    Access access;
    bool is_default = false;
    bool destroyed = false;  // it lasts until its allocations have gone
    int reuse_policies[3] = {1, 1, 1};
    uint64_t release_threshold = 0;
    uint64_t reserved_high = 0;
    uint64_t used_high = 0;
};

// A pool with its address space but no heap, or null.
std::shared_ptr<Pool> make_pool(const PoolProperties& properties);

// A trim keeps what was freed until a synchronisation covers the free. Null covers every stream.
void see_frees(const Stream* only);

// Brings each pool down to its release threshold, and ends those destroyed and empty.
void shrink_pools();

// Tries `allocate`, and if it gives null, again with what the pools hold but do not use.
template <class Allocate>
auto with_idle_pool_memory(Allocate allocate) {
    if (auto result = allocate()) return result;
    table<Pool>().for_each([](Pool& pool) {
        if (pool.heap) pool.heap->trim_to(0);
    });
    return allocate();
}

// Checks what pools and physical allocations both state about themselves.
Result check_placement(Location location, unsigned handle_types, unsigned short usage);

}  // namespace mlc::sim
