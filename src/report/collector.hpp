// Collects the report's data through an ordinary subscription. Until it starts it costs nothing.
#pragma once

#include "base/private.hpp"
#include "report/report_data.hpp"

namespace mlc::report {

[[nodiscard]] mlc_status_t start_collecting();
MLC_PRIVATE bool is_collecting();

// Adapters decide early, so this is kept whether or not collecting has started.
MLC_PRIVATE void record_adapter(const char* name, stack::Status status, const Text& detail);

stack::Status routing_status();

// Routing has copied `length` bytes of a buffer of the program's, whose first is at that address.
MLC_PRIVATE void record_hop(Address first, std::size_t length, Path path, bool is_outgoing);

// Of the innermost region that holds the range; or empty.
Name region_name_at(Range range);

void record_transfer(Range range, std::uint32_t paths);

// Whether there has been any allocation, region or adapter that took effect.
bool has_anything_to_report();

void copy_data(Report& copy);

// For an allocation that memlocus has just made for its own use. It is no leak of the program's.
MLC_PRIVATE void note_own_memory(Address base);

}  // namespace mlc::report
