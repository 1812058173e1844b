// What slab pools need from the program's own driver calls: the order that its events give its
// streams, and the news that an allocation has found no memory.
#pragma once

namespace mlc::pool {

// Does nothing without entry hooks, or a second time.
void install_overrides();

// While it is set, this thread's allocations free no slab.
extern constinit thread_local bool keeps_slabs;

}  // namespace mlc::pool
