// A call whose GPU buffers hop, from its start until the last of them has been written back.
#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "mpi/hop.hpp"
#include "mpi/self_sends.hpp"

namespace mlc::mpi {

class Operation {
  public:
    struct Release {
        void operator()(Operation* operation) const;
    };
    using Pointer = std::unique_ptr<Operation, Release>;

    // With its buffers described, and no way chosen. Null if memory ran out.
    static Pointer describe(const Call& call);
    Pointer share();

    std::span<Hop> hops() { return {hops_.data(), entry.signature.buffer_count}; }
    bool has_hops() { return std::ranges::any_of(hops(), &Hop::hops); }
    bool writes() { return result().hops() && result().writes(); }

    // It has started, and has yet to be written back.
    bool is_active() const { return state_.load() != State::kIdle; }

    // Whether its write-back would have to wait for the default stream.
    bool is_held_back();

    // Whether note_end reads a status.
    bool needs_status() const { return entry.signature.source || entry.signature.message; }

    // The MPI has finished with it. A receive from the rank itself corrects its status.
    void note_end(void* status, int error);

    // Call it for a persistent operation that is about to start. Returns whether it is to be
    // packed.
    bool choose_request();

    // Each moves the buffers of all the operations in as few launches as it can, and returns false
    // if the driver has failed. An operation is written back once, however many threads ask.
    [[nodiscard]] static bool pack(std::span<Operation* const> operations);
    [[nodiscard]] static bool write_back(std::span<Operation* const> operations);

    const Entry& entry;
    Handle communicator = 0;  // if the call names one
    SelfReceive from_self;

    // A persistent send may have a second request, for the program's own buffer. That is started
    // in place of the first while the default stream is busy, so that the start need not wait.
    Handle direct_request = 0;
    bool is_direct = false;

    // For the table of requests.
    Handle request = 0;
    Operation* next = nullptr;

  private:
    enum class State : std::uint8_t { kIdle, kActive, kWritingBack };

    explicit Operation(const Entry& its_entry) : entry(its_entry) {}

    // A call writes to one buffer at most.
    Hop& result() { return hops().back(); }

    std::array<Hop, Signature::kMostBuffers> hops_;
    std::atomic<State> state_{State::kIdle};
    std::atomic<std::uint64_t> received_{UINT64_MAX};
    std::atomic<unsigned> references_{1};
};

}  // namespace mlc::mpi
