#include "mpi/sync_check.hpp"

#include "base/log.hpp"
#include "base/sorted_table.hpp"
#include "config/options.hpp"
#include "mpi/front.hpp"
#include "mpi/routine.hpp"
#include "mpi/snapshot.hpp"
#include "mpi/waits.hpp"
#include "report/span.hpp"
#include "transfer/work.hpp"

namespace mlc::mpi {
namespace {

using report::SiteId, report::TimedCall, transfer::WorkEnd;

struct Culprit {
    const char* name;
    SiteId site;
};

// A request whose check is yet to come.
struct Followed {
    Handle key;
    Operation* operation;  // holds a reference
    Culprit culprit;       // the call that named its buffers, or else last started it
    bool is_held_back;
    bool is_due;  // at its completion
};

constinit Mutex lock;
constinit SortedTable<Followed> followed MLC_GUARDED_BY(lock);

class Suspects {
  public:
    void add(Operation& operation, Culprit culprit) {
        for (const Hop& hop : operation.hops()) {
            if (hop.buffer.memory != route::Memory::kHost &&
                culprits_.reserve(buffers_.size() + 1) && buffers_.add(&hop.buffer))
                static_cast<void>(culprits_.add(culprit));
        }
    }

    // A kernel may be waiting for the message. Then this site waits no more, and others less long.
    void check(Culprit waiting) const {
        constexpr std::int64_t kLeastPatience = 100'000'000;
        static constinit std::atomic<std::int64_t> patience{4'000'000'000};
        static constinit std::array<std::atomic<WorkEnd>, report::kMostSites> worst_ends{};
        std::atomic<WorkEnd>& worst_end = worst_ends[waiting.site];
        if (buffers_.empty() || worst_end == WorkEnd::kTimedOut) return;

        const std::int64_t limit = patience;
        const WorkEnd end = wait_and_compare(limit);
        if (end <= worst_end) return;
        worst_end = end;
        if (end == WorkEnd::kBesideCapture) {
            return log(MLC_LOG_WARN,
                       "check-sync: a graph is being captured, so MPI_%s waited only for the "
                       "default stream",
                       waiting.name);
        }
        patience = std::max(limit / 2, kLeastPatience);
        log(MLC_LOG_WARN,
            "check-sync: the GPU is still busy after %ld ms, perhaps with a kernel that waits for "
            "a message. This MPI_%s goes ahead, and is not checked again",
            limit / 1'000'000, waiting.name);
    }

  private:
    WorkEnd wait_and_compare(std::int64_t limit) const {
        const report::Span span("check-sync");
        const std::span buffers(buffers_.begin(), buffers_.size());
        const Snapshot before(buffers);
        const WorkEnd end = transfer::wait_for_work(limit, [] { drive_progress(); });
        before.compare(Snapshot(buffers), [&](std::size_t at, std::uint64_t byte) {
            report::note_unsynchronized(culprits_[at].name, culprits_[at].site,
                                        buffers[at]->gpu_address(), byte);
        });
        return end;
    }

    SmallVector<const Buffer*, 8> buffers_;
    SmallVector<Culprit, 8> culprits_;
};

Culprit culprit_of(const TimedCall& timed) { return {timed.name(), timed.site()}; }

bool can_be_held_back(const Entry& entry) {
    return is_routing && entry.use == stack::Use::kMessage && entry.form != kBlocking &&
           !entry.signature.buffers[0].is_read &&
           abilities().transport != stack::Transport::kUnknown;
}

void forget(Handle request, bool is_freed) {
    Operation::Pointer gone;
    const Lock held(lock);
    Followed* const row = followed.find(request);
    if (row == nullptr || (!is_freed && row->operation->entry.form == kPersistent)) return;
    gone.reset(row->operation);
    followed.erase(row);
}

void check_due(std::span<const Handle> requests, Culprit waiting) {
    Suspects suspects;
    for (const Handle request : requests) {
        const Lock held(lock);
        if (Followed* const row = followed.find(request);
            row != nullptr && std::exchange(row->is_due, false))
            suspects.add(*row->operation, row->culprit);
    }
    suspects.check(waiting);
}

}  // namespace

SyncCheck::SyncCheck(Call& call, const TimedCall& timed) : call_(call), timed_(timed) {
    if (!options().check_sync || is_on_host(call) || is_void(call)) return;
    operation_ = Operation::describe(call);
    call.is_held_back = operation_ && can_be_held_back(call.entry);
    if (!operation_ || call.is_held_back || call.entry.form == kPersistent) return;
    Suspects suspects;
    suspects.add(*operation_, culprit_of(timed));
    suspects.check(culprit_of(timed));
    operation_.reset();
}

void SyncCheck::follow(Handle request) {
    if (!operation_) return;
    const Lock held(lock);
    if (followed.insert({request, operation_.get(), culprit_of(timed_), call_.is_held_back,
                         call_.entry.form != kPersistent}) != nullptr)
        static_cast<void>(operation_.release());
}

void SyncCheck::before_start(std::span<const Handle> requests, const TimedCall& timed) {
    if (!options().check_sync) return;
    Suspects suspects;
    for (const Handle request : requests) {
        const Lock held(lock);
        Followed* const row = followed.find(request);
        if (row == nullptr) continue;
        row->is_due = row->is_held_back;
        if (!row->is_due) suspects.add(*row->operation, culprit_of(timed));
    }
    suspects.check(culprit_of(timed));
}

void SyncCheck::after_start(std::span<const Handle> requests, const TimedCall& timed) {
    if (!options().check_sync) return;
    const Lock held(lock);
    for (const Handle request : requests) {
        if (Followed* const row = followed.find(request)) row->culprit = culprit_of(timed);
    }
}

void SyncCheck::before_completion(std::span<const Handle> requests, const TimedCall& timed) {
    if (!options().check_sync) return;
    check_due(requests, culprit_of(timed));
    for (const Handle request : requests) forget(request, false);
}

void SyncCheck::before_free(Handle request) {
    if (!options().check_sync) return;
    check_due({&request, 1}, {"Request_free", 0});
    forget(request, true);
}

}  // namespace mlc::mpi
