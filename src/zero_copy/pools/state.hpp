// What stands behind CUDA's pools under zero-copy.
//
// The driver's pool object stays, and keeps the handle and the settings. Its blocks come from a
// store for each context that allocates from it. A store cuts them from slabs of that context.
#pragma once

#include <pthread.h>

#include <array>
#include <optional>

#include "base/function_ref.hpp"
#include "base/mutex.hpp"
#include "base/sorted_table.hpp"
#include "pool/block_index.hpp"
#include "pool/slab_pool.hpp"

namespace mlc::zero_copy::pools {

using cuda::Context, cuda::Device, cuda::DevicePointer, cuda::Handle, cuda::Result, cuda::Stream;
using cuda::kSuccess;
using stream::calls;

constexpr std::size_t kMiB = std::size_t{1} << 20;

extern constinit Mutex pools_lock;

struct Store;

struct Counter {
    std::size_t now = 0;
    std::size_t peak = 0;

    void add(std::size_t bytes) { peak = std::max(peak, now += bytes); }
};

// Never freed: one that has been destroyed and has no store left is used again. Under the lock.
struct CudaPool {
    Handle handle = nullptr;  // null once it has been destroyed
    Device device = 0;
    std::size_t limit = 0;  // 0: none
    std::size_t threshold = 0;
    Counter used;  // neither counts what the driver's pool holds
    Counter reserved;
    Store* stores = nullptr;
    CudaPool* next = nullptr;
};

// Never freed: one without a handle is spare. Under the lock.
struct KnownContext {
    Context handle = nullptr;
    Device device = 0;
    bool is_primary = false;
    bool is_held = false;  // we have retained it, so that its blocks outlive its last release

    // Whether a slab may be due to go back after a wait for the context; or for a stream.
    bool check_after_context = false;
    bool check_after_stream = false;

    // What a loop has shown that it needs again; see release.cpp.
    std::array<std::size_t, 8> released_lengths{};
    std::size_t loop_bytes = 0;
    KnownContext* next = nullptr;
};

struct Slab {
    Address key = 0;  // its base
    std::size_t length = 0;
    Store* store = nullptr;
    std::size_t used = 0;         // the bytes that its blocks' users asked for
    std::uint64_t last_free = 0;  // by free_clock
    bool trimmed = false;         // it goes as soon as it can, unless it is used again
    bool exported = false;        // by legacy IPC
    bool freed_abroad = false;    // on a stream that a wait for its own context does not cover

    // Set in a survivor; see survivors.hpp.
    cuda::AllocationHandle chunk = 0;
    Range reservation;  // empty until it is mapped

    Range range() const { return Range::at(key, length); }
};

extern constinit SortedTable<Slab> slabs MLC_GUARDED_BY(pools_lock);
extern constinit CudaPool* cuda_pools MLC_GUARDED_BY(pools_lock);
extern constinit pool::BlockIndex blocks;  // those that the program holds
extern constinit std::uint64_t free_clock MLC_GUARDED_BY(pools_lock);

// Null for a pool that stays with the driver.
CudaPool* find_pool(Handle handle) MLC_REQUIRES(pools_lock);
// Does nothing if the pool is known, or if there is no memory.
void add_pool(Handle handle, Device device, std::size_t limit) MLC_EXCLUDES(pools_lock);

KnownContext* find_context(Context handle) MLC_REQUIRES(pools_lock);
// Null if slabs cannot be made in it.
KnownContext* add_context(Context handle) MLC_EXCLUDES(pools_lock);
void for_each_context(FunctionRef<void(KnownContext&)> visit) MLC_EXCLUDES(pools_lock);

bool primary_is_active(Device device);
// Null if it is not active. This never creates it.
Context active_primary_context(Device device);

// While one exists, the driver calls of this thread give no slab back. Inside a free, for one, it
// may hold MPICH's lock for frees.
class NoRelease {
  public:
    NoRelease() MLC_EXCLUDES(pools_lock);
    ~NoRelease() MLC_EXCLUDES(pools_lock);
    NoRelease(const NoRelease&) = delete;
    NoRelease& operator=(const NoRelease&) = delete;

    static bool applies() MLC_REQUIRES(pools_lock);

  private:
    pthread_t thread_ = pthread_self();
    NoRelease* next_ = nullptr;
};

void hold_locks_across_fork();

}  // namespace mlc::zero_copy::pools
