#include "mpi/operation.hpp"

#include <sched.h>

#include "mpi/front.hpp"
#include "mpi/pmpi.hpp"
#include "mpi/waits.hpp"
#include "report/span.hpp"

namespace mlc::mpi {
namespace {

using transfer::Direction;

// Gathers the pieces of hops, and copies them when the GPU changes and at the end.
class Batch {
  public:
    explicit Batch(Direction direction) : direction_(direction) {}

    void add(Hop& hop, std::uint64_t limit) {
        if (!hop.hops()) return;
        if (hop.gpu() != gpu_) run();
        gpu_ = hop.gpu();
        is_good_ = hop.begin_copy(direction_, limit, pieces_) && is_good_;
    }

    bool run() {
        if (pieces_.empty()) return is_good_;
        const report::Span span(direction_ == Direction::kPack ? "pack" : "unpack");
        is_good_ = copy_and_wait(*gpu_, direction_, {pieces_.begin(), pieces_.size()}) && is_good_;
        pieces_.clear();
        return is_good_;
    }

  private:
    Direction direction_;
    transfer::Gpu* gpu_ = nullptr;
    Pieces pieces_;
    bool is_good_ = true;
};

std::uint64_t bytes_received(void* status, int error, const Hop& hop) {
    int error_class = kSuccess;
    if (error != kSuccess) pmpi.Error_class(error, &error_class);
    if (error != kSuccess && error_class != abi.error_class.truncate) return 0;
    int is_cancelled = 0;
    Count bytes = 0;
    pmpi.Test_cancelled(status, &is_cancelled);
    if (is_cancelled == 0) pmpi.Get_elements_x(status, abi.byte, &bytes);
    // Open MPI's MPI_Request_get_status gives no error, only the whole message's length.
    const auto counted = static_cast<std::uint64_t>(std::max<Count>(bytes, 0));
    return hop.bytes_received(counted, error != kSuccess || counted > hop.buffer.size);
}

}  // namespace

Operation::Pointer Operation::describe(const Call& call) {
    void* const memory = std::malloc(sizeof(Operation));
    if (memory == nullptr) return nullptr;
    Pointer operation(new (memory) Operation(call.entry));
    for (std::size_t index = 0; Hop & hop : operation->hops()) {
        if (!hop.buffer.describe(call, index++)) return nullptr;
    }
    return operation;
}

Operation::Pointer Operation::share() {
    ++references_;
    return Pointer(this);
}

void Operation::Release::operator()(Operation* operation) const {
    if (--operation->references_ != 0) return;
    operation->~Operation();
    std::free(operation);
}

// A receive that has ended with nothing, such as a cancelled one, has no write-back.
bool Operation::is_held_back() {
    if (!is_active() || !result().is_held_back()) return false;
    if (!needs_status() || result().is_prefilled) return true;
    int has_ended = 0;
    Status status{};
    const int error = pmpi.Request_get_status(request, &has_ended, &status);
    return has_ended == 0 || bytes_received(&status, error, result()) != 0;
}

void Operation::note_end(void* status, int error) {
    if (const std::optional<std::uint64_t> delivered = from_self.delivered()) {
        pmpi.Status_set_elements_x(status, abi.byte, static_cast<Count>(*delivered));
        received_ = 0;
    } else if (!is_active() || !writes() || result().is_prefilled) {
        return;
    } else if (needs_status()) {
        received_ = bytes_received(status, error, result());
    } else if (error != kSuccess) {
        received_ = 0;
    }
}

bool Operation::choose_request() {
    is_direct = direct_request != 0 && !default_stream_drains_soon(*result().gpu());
    if (is_direct) state_ = State::kActive;
    return !is_direct;
}

bool Operation::pack(std::span<Operation* const> operations) {
    Batch batch(Direction::kPack);
    const transfer::Gpu* passed = nullptr;
    for (Operation* operation : operations) {
        operation->received_ = UINT64_MAX;
        operation->state_ = State::kActive;
        for (Hop& hop : operation->hops()) {
            if (operation->entry.form == kPersistent) hop.follow_pages();
            hop.follow_default_stream(passed);
            batch.add(hop, UINT64_MAX);
        }
        if (operation->needs_status()) operation->result().expect_landing();
    }
    if (!batch.run()) return false;
    for (Operation* operation : operations) {
        for (Hop& hop : operation->hops()) hop.end_pack();
    }
    return true;
}

bool Operation::write_back(std::span<Operation* const> operations) {
    Batch batch(Direction::kUnpack);
    SmallVector<Operation*, 8> claimed;
    if (!claimed.reserve(operations.size())) return false;
    for (Operation* operation : operations) {
        State active = State::kActive;
        if (!operation->state_.compare_exchange_strong(active, State::kWritingBack)) continue;
        static_cast<void>(claimed.add(operation));
        if (!operation->writes() || operation->received_ == 0) continue;
        operation->result().wait_until_free();
        batch.add(operation->result(), operation->received_);
    }
    const bool is_good = batch.run();
    for (Operation* operation : claimed) operation->state_ = State::kIdle;
    for (const Operation* operation : operations) {
        while (operation->state_ == State::kWritingBack) sched_yield();
    }
    return is_good;
}

}  // namespace mlc::mpi
