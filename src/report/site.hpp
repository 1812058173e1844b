// A place in the program. A rank keeps return addresses, and `memlocus report` finds the lines.
#pragma once

#include <array>
#include <cstdint>

#include "base/json.hpp"
#include "base/range.hpp"
#include "base/state_lock.hpp"
#include "report/output_buffer.hpp"
#include "report/python.hpp"

namespace mlc::report {

struct Site {
    std::array<Address, 12> frames{};  // return addresses, innermost first; the rest are 0
    ScriptLine script;

    bool empty() const { return frames[0] == 0; }
};

// Equal sites share an id. 0 is the empty site, which also stands for those that found no room.
using SiteId = std::uint16_t;
constexpr std::size_t kMostSites = 4096;
const Site& site_of(SiteId id);
SiteId intern(const Site& site) MLC_REQUIRES(state_lock);  // it copies the script's texts

// Calls the loader, so that the functions below need not load anything.
void start_sites();

// The calling thread's stack, less the frames of memlocus and the driver.
Site current_site();

// Neither calls malloc. Both take the loader's list lock, which is recursive.
void write_site(JsonWriter<OutputBuffer>& json, const Site& site);
void print_site(const Site& site, OutputBuffer& out);  // on one line, which it does not end

}  // namespace mlc::report
