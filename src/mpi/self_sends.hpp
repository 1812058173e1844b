// A rank's message to itself can be one copy on the GPU, with an empty message in its place for the
// MPI to match. That is right only if we know which receive the MPI will give it to. So we follow
// the sends and receives of GPU buffers that one thread addresses to its own rank, and give up for
// good on an envelope that any other call has named.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "base/hash.hpp"
#include "base/shared.hpp"
#include "mpi/call.hpp"

namespace mlc::mpi {

class Operation;

struct Envelope {
    bool operator==(const Envelope&) const = default;

    Handle communicator;
    int peer;
    int tag;
};

// A set of envelopes by their hashes, which only grows. A collision costs only speed.
MLC_HIDDEN extern constinit std::array<std::atomic<bool>, 1U << 15> unfollowed;

// Only the lower half of each counts, so the hooks can pass their arguments as they came.
inline std::atomic<bool>& unfollowed_flag(std::uint32_t communicator, std::uint32_t peer,
                                          std::uint32_t tag) {
    const std::uint64_t numbers = std::uint64_t{peer} << 32 | tag;
    return unfollowed[(numbers + (std::uint64_t{communicator} << 13)) * kGoldenRatio >> 49];
}

// Before a call that may send, receive or take away a message, and that is not followed.
void note_unfollowed(const Envelope& envelope);
void note_unfollowed(const Call& call);

// Whether a message's only peer is the rank itself.
bool is_to_self(const Call& call);

// Before MPI_Cancel, after which nobody knows what is still unmatched.
void stop_following_unmatched();

// The part of an operation that may be a followed receive.
class SelfReceive {
  public:
    SelfReceive() = default;
    SelfReceive(const SelfReceive&) = delete;
    SelfReceive& operator=(const SelfReceive&) = delete;
    ~SelfReceive();

    bool is_expected() const { return is_expected_; }

    // The size of the message, if it was copied straight to the buffer.
    std::optional<std::uint64_t> delivered() const { return delivered_; }

  private:
    friend class SelfMessage;

    bool is_expected_ = false;
    std::optional<std::uint64_t> delivered_;
};

// Follows one call, which has been described and has yet to be made.
class SelfMessage {
  public:
    SelfMessage(const Call& call, Operation& operation);

    // Whether the call is addressed to the rank itself.
    bool is_so() const { return is_so_; }

    // If it can, it makes the copy and the call, and returns the result.
    std::optional<int> deliver();

    // Otherwise it must be given the result, which it returns.
    int note(int result) const;

  private:
    std::optional<int> exchange();
    std::optional<int> send();
    void receive();

    const Call& call_;
    Operation& operation_;
    Envelope envelope_{};
    bool is_so_ = false;
    bool is_followed_ = false;
};

}  // namespace mlc::mpi
