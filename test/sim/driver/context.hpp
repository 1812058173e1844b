#pragma once

#include "heap.hpp"

namespace mlc::sim {

struct Stream;

struct Context : Object {
    // A green context has streams of its own, but its memory is the primary context's.
    Context& owner() { return parent ? *parent : *this; }

    bool is_full() const { return !fillers.empty(); }

    Device device = 0;
    uint64_t id = 0;
    bool primary = false;
    bool active = false;
    unsigned references = 0;
    unsigned flags = 0;
    unsigned closes = 0;  // of IPC mappings, in progress; no work can be submitted meanwhile
    std::shared_ptr<Context> parent;
    std::set<uint64_t> peers;       // the ids of the contexts whose memory it may access
    std::set<const void*> fillers;  // the running kernels that leave no room for others

    std::shared_ptr<Space> space;
    std::shared_ptr<Heap> plain, pinned, managed, variables;
    std::map<uint64_t, std::shared_ptr<Stream>> default_streams;  // by thread; 0 is the legacy one
};

void create_primary_contexts();

// The calling thread's context. It may be used once check_current has succeeded.
Result check_current();
Context& current();

}  // namespace mlc::sim
