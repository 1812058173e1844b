// Where memory was allocated. A rank keeps return addresses, and `memlocus report` finds the lines.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/json.hpp"
#include "base/state_lock.hpp"
#include "cache/allocation.hpp"
#include "report/output_buffer.hpp"

namespace mlc::report {

struct Site {
    std::array<Address, 12> frames{};  // return addresses, innermost first; the rest are 0

    bool empty() const { return frames[0] == 0; }
    friend bool operator==(const Site&, const Site&) = default;
};

// Equal sites share an id. 0 is the empty site, which also stands for those that found no room.
using SiteId = std::uint16_t;
constexpr std::size_t kMostSites = 1024;
const Site& site_of(SiteId id);

// A live allocation.
struct SitedBuffer {
    cache::Allocation allocation;
    SiteId site = 0;
    bool is_transports = false;  // allocated by UCX, the MPI or memlocus for itself

    struct Use {
        std::uint64_t unseen_bytes = 0;  // handed to a transport, and not yet moved by a copy
        std::uint64_t unseen_messages = 0;
        std::uint64_t last_length = 1;
        bool was_copied = false;
        bool was_exported = false;
    };
    Use use{};
};

// Calls the loader, so that the functions below need not load anything.
void start_sites();

// For each alloc and free event, on the thread that raised it.
void note_site(const mlc_event_t& event) MLC_EXCLUDES(state_lock);

// The allocation at the address. It calls nothing, and no holder of the lock
// touches GPU memory, so the handler of a fault there may take the lock and ask.
std::optional<SitedBuffer> sited_buffer_at(Address address) MLC_REQUIRES(state_lock);

SitedBuffer* find_sited_buffer(Address address) MLC_REQUIRES(state_lock);

// The calling thread's stack, less the frames of memlocus and the driver.
Site current_site();

// Neither calls malloc. Both take the loader's list lock, which is recursive.
void write_site(JsonWriter<OutputBuffer>& json, const Site& site);
void print_site(const Site& site, OutputBuffer& out);  // on one line, which it does not end

}  // namespace mlc::report
