// This process's mappings of other processes' memory: which are open, and which stay when closed.
//
// A mapping pins its exporter's memory, so the last close unmaps it. Only memory that is opened
// again and again is kept, up to a cap, and for as long as its exporter has it.
#pragma once

#include "share/mapping.hpp"

namespace mlc::share {

// Finds or makes a mapping for the current context, and counts one open of it.
Error open_import(LinkId link, const ExportedMemory& memory, Mapping& mapping) MLC_EXCLUDES(lock);
void close_import(const Mapping& mapping) MLC_EXCLUDES(lock);

bool is_imported_chunk(Address address) MLC_EXCLUDES(lock);

// For the thread. It leaves allocations to the program's own closes, since their unmapping waits
// for kernels, and holds up the launches that those kernels may be waiting for.
void unmap_unwanted_chunks() MLC_EXCLUDES(lock);

}  // namespace mlc::share
