#include "mpi/requests.hpp"

#include <sched.h>

#include <utility>

#include "base/bounded_wait.hpp"
#include "base/hash.hpp"
#include "base/mutex.hpp"
#include "mpi/errors.hpp"
#include "mpi/hooks.hpp"

namespace mlc::mpi {

constinit std::atomic<std::size_t> listed_requests{0};
constinit std::atomic<std::size_t> freed_receives{0};

namespace {

// A hash table of chains. It has room for about as many requests as an MPI has, and its pages take
// memory only as they are used.
constexpr unsigned kIndexBits = 16;
constinit Mutex table_lock;
constinit std::array<Operation*, 1U << kIndexBits> chains MLC_GUARDED_BY(table_lock){};

Operation*& chain_of(Handle request) MLC_REQUIRES(table_lock) {
    return chains[request * kGoldenRatio >> (64 - kIndexBits)];
}

Operation** link_to(Handle request) MLC_REQUIRES(table_lock) {
    Operation** link = &chain_of(request);
    while (*link != nullptr && (*link)->request != request) link = &(*link)->next;
    return link;
}

class Queue {
  public:
    std::size_t size() const { return size_.load(std::memory_order_relaxed); }

    void push(Operation* operation) {
        operation->next = nullptr;
        (first_ == nullptr ? first_ : last_->next) = operation;
        last_ = operation;
        ++size_;
    }

    Operation* pop() {
        --size_;
        return std::exchange(first_, first_->next);
    }

    // A matched receive names no communicator, and needs no further call of its peer's to end.
    bool may_use(Handle communicator) const {
        for (const Operation* each = first_; each != nullptr; each = each->next) {
            if (each->communicator == communicator || each->entry.signature.message) return true;
        }
        return false;
    }

  private:
    Operation* first_ = nullptr;
    Operation* last_ = nullptr;
    std::atomic<std::size_t> size_{0};
};

// Held until what has ended is written back, so that no other thread's call returns before that.
constinit Mutex freed_lock;
constinit Queue receives;
constinit Queue sends;

// Returns whether it has ended, and is gone.
bool reap(Operation* operation) {
    int has_ended = 0;
    Status status{};
    Handle request = operation->request;
    const int result = pmpi.Test(&request, &has_ended, &status);
    if (has_ended == 0 && result == kSuccess) return false;

    const Operation::Pointer owner(operation);
    operation->note_end(&status, result);
    if (!Operation::write_back({&operation, 1})) {
        raise_on_communicator(abi.self, "Request_free", abi.error_class.other, kCopyFailed);
    }
    if (request != abi.null_request) pmpi.Request_free(&request);
    return true;
}

// An error handler may call the MPI meanwhile.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_reaping = false;

void reap_some(Queue& queue, std::size_t most) {
    if (std::exchange(is_reaping, true)) return;
    {
        const Lock held(freed_lock);
        for (std::size_t left = std::min(most, queue.size()); left > 0; --left) {
            Operation* const operation = queue.pop();
            if (operation->is_held_back() || !reap(operation)) queue.push(operation);
        }
        freed_receives = receives.size();
    }
    is_reaping = false;
}

}  // namespace

void add_request(Operation::Pointer operation) {
    Operation* const added = operation.release();
    put_requests_back({&added, 1});
}

void take_requests(const void* handles, std::span<Operation*> operations) {
    const Lock held(table_lock);
    std::size_t count = listed_requests.load(std::memory_order_relaxed);
    for (std::size_t index = 0; index < operations.size(); ++index) {
        Operation** const link = link_to(abi.handle_at(handles, index));
        operations[index] = *link;
        if (*link == nullptr) continue;
        *link = (*link)->next;
        --count;
    }
    listed_requests.store(count, std::memory_order_relaxed);
}

void put_requests_back(std::span<Operation* const> operations) {
    const Lock held(table_lock);
    std::size_t count = listed_requests.load(std::memory_order_relaxed);
    for (Operation* operation : operations) {
        if (operation == nullptr) continue;
        operation->next = std::exchange(chain_of(operation->request), operation);
        ++count;
    }
    listed_requests.store(count, std::memory_order_relaxed);
}

Handle direct_request_for(Handle request) {
    const Lock held(table_lock);
    const Operation* const operation = *link_to(request);
    return operation != nullptr && operation->is_direct ? operation->direct_request : 0;
}

void keep_freed(Operation::Pointer operation) {
    const Lock held(freed_lock);
    Queue& queue = operation->writes() ? receives : sends;
    queue.push(operation.release());
    freed_receives = receives.size();
}

void reap_all_freed_receives() { reap_some(receives, SIZE_MAX); }

void reap_freed_sends() {
    if (sends.size() != 0) reap_some(sends, 2);
}

void reap_freed_requests() {
    for (Queue* queue : {&receives, &sends}) reap_some(*queue, SIZE_MAX);
}

void await_freed_requests(Handle communicator) {
    for (; !is_reaping; sched_yield()) {
        reap_freed_requests();
        const Lock held(freed_lock);
        if (!receives.may_use(communicator) && !sends.may_use(communicator)) return;
    }
}

void drain_freed_requests() {
    wait_for_a_while([] {
        reap_some(receives, SIZE_MAX);
        return receives.size() == 0;
    });
    const Lock held(freed_lock);
    for (Queue* queue : {&receives, &sends}) {
        while (queue->size() != 0) pmpi.Request_free(&queue->pop()->request);  // its staging stays
    }
    freed_receives = 0;
}

}  // namespace mlc::mpi
