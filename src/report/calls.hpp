// Measures the program's MPI calls, by name and by site.
#pragma once

#include <span>

#include "report/call_data.hpp"

namespace mlc::report {

// One buffer that a call names.
struct Passed {
    route::Choice choice;  // where routing is off, the one that it would have made
    Address address = 0;   // of its first byte on a GPU; 0 for host memory
    std::uint64_t sent = 0;
    std::uint64_t received = 0;  // as posted
};

using Request = std::uintptr_t;

// What a call has done, as far as it concerns a report.
struct Deeds {
    std::span<const Passed> buffers;
    Request request = 0;         // that it made
    bool is_persistent = false;  // so its buffers count at each start, and not now
    std::span<const Request> started;
    std::span<const Request> awaited;  // their buffers share its time
    bool takes_turns = false;
};

// Times one call on this thread. Those that the MPI makes in turn are not timed.
class MLC_PRIVATE TimedCall {
  public:
    // The name lacks "MPI_", and must last. `caller` is the return address of the MPI's function.
    TimedCall(const char* name, const void* caller);
    TimedCall(const TimedCall&) = delete;
    TimedCall& operator=(const TimedCall&) = delete;

    static bool is_open();
    static bool is_nested(const void* caller);

    const char* name() const { return name_; }
    SiteId site() const { return site_; }

    // Call each once, in this order.
    void stop();
    void record(const Deeds& deeds) const;

  private:
    const char* name_;
    SiteId site_ = 0;
    std::int64_t start_ = 0;
    std::uint64_t nanoseconds_ = 0;
};

// The buffer of that call changed, first at that byte of its data, during a wait for the GPU.
MLC_PRIVATE void note_unsynchronized(const char* call, SiteId site, Address buffer,
                                     std::uint64_t byte);

MLC_PRIVATE void note_freed_request(Request request);

// A copy of the MPI's has gone round a turn on the GPU.
MLC_PRIVATE void count_spared_turn();

void copy_calls(Calls& copy) MLC_REQUIRES(state_lock);

}  // namespace mlc::report
