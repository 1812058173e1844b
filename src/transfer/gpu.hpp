// What memlocus keeps in one context for moving buffers: its streams, its kernels and its staging.
#pragma once

#include "base/range.hpp"
#include "memlocus.h"
#include "stream/default_stream.hpp"

namespace mlc::transfer {

inline Range range_of(const mlc_info_t& allocation) {
    return Range::at(address_of(allocation.base), allocation.length);
}

// Never destroyed. Once its context has ended, it is not handed out again, and whatever still
// refers to it touches none of that context's handles or memory.
class Gpu;

struct Card {
    std::uint64_t name = 0;  // the same in every process of the node
    std::uint64_t memory = 0;
    unsigned multiprocessors = 1;
};
const Card& card_of(const Gpu& gpu);

// As far as is known, without asking the driver.
bool has_ended(const Gpu& gpu);

// For the buffer's own context; or else for the thread's, if that is on the buffer's device; or
// else for that device's primary context, if it is active. It never creates a context, so it may be
// null. This and everything else in src/transfer leaves the thread's context as it was.
Gpu* gpu_for(const mlc_info_t& buffer);

// For the thread's context; null if it has none.
Gpu* gpu_of_thread();

// Gets the thread's context ready early, if it has one, while no kernel is likely to be running.
void prepare_current_gpu();

// False while the kernels are not loaded. A copy within the GPU then goes through the host and
// back.
bool has_kernels(Gpu& gpu);

// Whether this thread's next launch is likely to start at once.
bool expects_room(Gpu& gpu);

// Whether work that was queued on the context's legacy default stream has yet to finish.
bool is_default_stream_busy(Gpu& gpu);
bool is_default_stream_busy();  // in the thread's context; true if it has none
bool has_default_stream_passed(Gpu& gpu, stream::DefaultStream::Point& point);

// Whether all the context's work has ended within a millisecond. False if that cannot be seen.
bool is_seen_idle(Gpu& gpu);

// Makes the program's own cudaMemcpy and cudaMemset of this buffer finish before they return, as
// UCX and smcuda do. False for memory that has no such attribute.
bool set_synchronous_memory_operations(Gpu& gpu, const mlc_info_t& buffer);

}  // namespace mlc::transfer
