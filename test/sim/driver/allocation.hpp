// The live allocations, of every origin: what pointer queries and copies see.
#pragma once

#include "heap.hpp"

namespace mlc::sim {

struct Context;
struct Pool;
struct Physical;

enum class Origin : unsigned char {
    kPlain,
    kManaged,
    kPinned,
    kRegistered,
    kPool,
    kPoolImport,
    kGraph,
    kMapped,
    kIpcImport,
    kExternal,
    kGraphics,
    kVariable,
};

// Who may use memory whose access is granted by location.
struct Access {
    unsigned char device[kDeviceCount] = {};
    unsigned char host = 0;

    Result get(Location location, unsigned& flags) const;
    Result set(const AccessDescription* descriptions, size_t count);
};

struct Allocation {
    Range range() const { return piece->range; }
    Block& block() const { return *piece->block; }

    std::shared_ptr<Piece> piece;
    Origin origin;
    const Context* context;  // whose end is the allocation's too; may be null
    uint64_t id = next_id();
    std::shared_ptr<Pool> pool;
    std::shared_ptr<Physical> physical;
    Access access;       // of a mapping
    unsigned opens = 1;  // of an IPC import
    unsigned host_flags = 0;
    bool sync_memops = false;
    bool free_is_queued = false;
};

using Allocations = std::map<Address, Allocation>;
inline Allocations& allocations() { return immortal<Allocations>(); }

Allocation& publish(std::shared_ptr<Piece> piece, Origin origin, const Context* context = nullptr);
inline void retract(Address base) { allocations().erase(base); }

Allocation* allocation_at(Address base);
Allocation* allocation_at(Address base, Origin origin);
Allocation* allocation_around(Address address);
Allocation* first_allocation_in(Range range);

}  // namespace mlc::sim
