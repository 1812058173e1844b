#include "mpi/epochs.hpp"

#include "base/literal.hpp"
#include "base/mutex.hpp"
#include "base/sorted_table.hpp"
#include "mpi/errors.hpp"
#include "mpi/front.hpp"
#include "mpi/hooks.hpp"
#include "mpi/requests.hpp"
#include "mpi/watch.hpp"
#include "transfer/first_waits.hpp"

namespace mlc::mpi {
namespace {

struct Pending {
    Handle key;
    int target;
    Operation* operation;  // holds a reference
};

// GPU memory of a window.
struct Exposed {
    Handle key;
    Range memory;
    bool is_fenced;
};

constinit Mutex lock;
constinit SortedTable<Exposed> exposed MLC_GUARDED_BY(lock);
constinit SortedTable<Pending> pending MLC_GUARDED_BY(lock);
constinit std::ptrdiff_t ended_early MLC_GUARDED_BY(lock) = 0;  // since the last sweep
constinit std::atomic<bool> has_pending{false};

// The operations that a call ends: those that were there when it began. They stay listed meanwhile,
// since another thread's call may end them too, and must not return before their write-back.
class Ending {
  public:
    Ending(Handle object, int target) {
        if (!has_pending.load(std::memory_order_relaxed)) return;
        const Lock held(lock);
        for (const Pending& row : pending.from(object)) {
            if (row.key != object) break;
            if (target != kAnyTarget && row.target != target) continue;
            is_complete_ = operations_.add(row.operation) && is_complete_;
            if (is_complete_) static_cast<void>(row.operation->share().release());
        }
    }
    ~Ending() {
        for (Operation* operation : operations_) Operation::Release()(operation);
    }
    Ending(const Ending&) = delete;
    Ending& operator=(const Ending&) = delete;

    // False if a buffer could not be written back.
    bool finish() {
        if (operations_.empty()) return is_complete_;
        const bool is_written = Operation::write_back({operations_.begin(), operations_.size()});
        std::ranges::sort(operations_);
        const Lock held(lock);
        pending.erase_if([&](const Pending& row) {
            if (!std::ranges::binary_search(operations_, row.operation)) return false;
            Operation::Release()(row.operation);  // ours is not the last reference
            return true;
        });
        has_pending = !pending.empty();
        return is_written && is_complete_;
    }

  private:
    SmallVector<Operation*, 8> operations_;
    bool is_complete_ = true;
};

template <Literal kName, class... Parameters>
[[gnu::always_inline]] inline int end_epoch(Handle object, int target, Parameters... arguments) {
    return watched(kName.text, [=] {
        Ending ending(object, target);
        int result = original<kName, Parameters...>(arguments...);
        if (result == kSuccess && !ending.finish()) {
            result =
                raise_on_communicator(abi.self, kName.text, abi.error_class.other, kCopyFailed);
        }
        reap_freed_receives();
        return result;
    });
}

template <Literal kName>
int end_for_all(Handle window) {
    return end_epoch<kName>(abi.handle(window), kAnyTarget, window);
}

template <Literal kName>
int end_for_target(int target, Handle window) {
    return end_epoch<kName>(abi.handle(window), target, target, window);
}

// Memory that is attached to a window may join an epoch that has begun.
void note_exposed(Handle window, const void* base, Count size, bool may_be_fenced) {
    if (size <= 0 || is_host_address(address_of(base))) return;
    const Lock held(lock);
    static_cast<void>(exposed.insert({window, Range::at(address_of(base), size), may_be_fenced}));
}

void note_fence(Handle window) {
    const Lock held(lock);
    for (Exposed& row : exposed.from(window)) {
        if (row.key != window) break;
        row.is_fenced = true;
    }
}

// Without a base, all of the window's.
void forget_exposed(Handle window, const void* base = nullptr) {
    const Lock held(lock);
    exposed.erase_if([&](const Exposed& row) {
        return row.key == window && (base == nullptr || row.memory.begin == address_of(base));
    });
}

int fence(int assertion, Handle window) {
    note_fence(abi.handle(window));
    return end_epoch<"Win_fence">(abi.handle(window), kAnyTarget, assertion, window);
}

int free_window(void* window) {
    const Handle handle = window != nullptr ? abi.handle_at(window, 0) : 0;
    forget_exposed(handle);
    return end_epoch<"Win_free">(handle, kAnyTarget, window);
}

// The MPI is given the program's buffer again here, and makes no use of it.
template <Literal kName>
int end_split(Handle file, void* buffer, void* status) {
    return end_epoch<kName>(file, kAnyTarget, file, buffer, status);
}

// A target does its part without any call of the program's, so a window cannot hop.
bool is_refused(const void* base, Count size) {
    return is_routing && size > 0 && mlc_kind(base) == MLC_KIND_DEVICE &&
           abilities().transport == stack::Transport::kNone;
}

constexpr const char* kNoGpuWindows =
    "this MPI has no CUDA support, so a window cannot be in GPU memory";

// The other ranks may have host memory, and must not wait for this one.
template <Literal kName>
int create_window(void* base, Count size, Word unit, Handle info, Handle communicator,
                  void* window) {
    const auto& create = original<kName, void*, Count, Word, Handle, Handle, void*>;
    if (!is_refused(base, size)) {
        const transfer::UnchangedCall unchanged;
        const int result = create(base, size, unit, info, communicator, window);
        if (result == kSuccess) note_exposed(abi.handle_at(window, 0), base, size, false);
        return result;
    }
    const int result = create(nullptr, 0, unit, info, communicator, window);
    return result != kSuccess ? result
                              : raise_on_communicator(abi.handle(communicator), kName.text,
                                                      abi.error_class.buffer, kNoGpuWindows);
}

int attach(Handle window, void* base, Count size) {
    if (is_refused(base, size))
        return raise_on_window(abi.handle(window), "Win_attach", abi.error_class.buffer,
                               kNoGpuWindows);
    const transfer::UnchangedCall unchanged;
    const int result = original<"Win_attach", Handle, void*, Count>(window, base, size);
    if (result == kSuccess) note_exposed(abi.handle(window), base, size, true);
    return result;
}

int detach(Handle window, void* base) {
    if (base != nullptr) forget_exposed(abi.handle(window), base);
    return original<"Win_detach", Handle, void*>(window, base);
}

template <Literal... kNames>
void list_for_all(const HookList& hooks) {
    (hooks.add<kNames>(end_for_all<kNames>), ...);
}

template <Literal... kNames>
void list_for_target(const HookList& hooks) {
    (hooks.add<kNames>(end_for_target<kNames>), ...);
}

template <Literal... kNames>
void list_split(const HookList& hooks) {
    (hooks.add<kNames>(end_split<kNames>), ...);
}

}  // namespace

bool add_to_epoch(Handle window_or_file, int target, Operation& operation) {
    const Lock held(lock);
    if (pending.insert({window_or_file, target, &operation}) == nullptr) return false;
    static_cast<void>(operation.share().release());
    has_pending = true;
    return true;
}

bool is_exposed_by_fence(Handle window, Range bytes) {
    const Lock held(lock);
    return exposed.find(window, [&](const Exposed& row) {
        return row.is_fenced && row.memory.overlaps(bytes);
    }) != nullptr;
}

void note_ended_early() {
    constexpr std::ptrdiff_t kRowsForEach = 8;  // so that the sweeps take linear time in all
    const Lock held(lock);
    if (++ended_early * kRowsForEach < pending.end() - pending.begin()) return;
    ended_early = 0;
    pending.erase_if([](const Pending& row) {
        if (row.operation->is_active()) return false;
        Operation::Release()(row.operation);
        return true;
    });
    has_pending = !pending.empty();
}

void list_epoch_hooks(const HookList& hooks) {
    list_for_all<"Win_complete", "Win_unlock_all", "Win_flush_all", "Win_flush_local_all">(hooks);
    list_for_target<"Win_unlock", "Win_flush", "Win_flush_local">(hooks);
    hooks.add<"Win_fence">(fence);
    hooks.add<"Win_free">(free_window);
    hooks.add<"Win_create">(create_window<"Win_create">);
    hooks.add<"Win_create_c">(create_window<"Win_create_c">);
    hooks.add<"Win_attach">(attach);
    hooks.add<"Win_detach">(detach);
    list_split<"File_read_all_end", "File_read_at_all_end", "File_read_ordered_end",
               "File_write_all_end", "File_write_at_all_end", "File_write_ordered_end">(hooks);
}

}  // namespace mlc::mpi
