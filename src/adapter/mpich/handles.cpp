// Up to 4.3.0, MPICH caches handles by address, and learns of frees only by defining cudaFree and
// cuMemFree. The static runtime, link order, cudaFreeAsync and a reset all bypass those.
//
// It is told of a free when it is about to send from that address again, and not when the free
// happens. So this needs no free events, and its cache, which has no lock, is changed only by a
// thread that is inside MPI.
#include "adapter/mpich/handles.hpp"

#include <execinfo.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "adapter/mpich/captures.hpp"
#include "base/log.hpp"
#include "base/mutex.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::mpich {

constinit thread_local const Export* being_forgotten = nullptr;

namespace {

constinit Release* mpi_free = nullptr;
constinit std::array<std::span<const char>, 2> free_functions{};

// Sorted, and without overlaps. When it is full, MPICH is made to forget one to make room.
constinit Mutex lock;
constinit std::array<Export, 4096> exports{};
constinit std::size_t export_count = 0;

Export* end_of_exports() { return exports.data() + export_count; }

Export* first_ending_after(const char* address) {
    return std::partition_point(exports.data(), end_of_exports(), [&](const Export& known) {
        return known.base + known.length <= address;
    });
}

Export export_of(const mlc_info_t& allocation) {
    return {static_cast<const char*>(allocation.base), allocation.length, allocation.id,
            allocation.device};
}

std::optional<Export> predecessor_of(const Export& current) {
    const Lock held(lock);
    const Export* known = first_ending_after(current.base);
    if (known == end_of_exports() || known->base >= current.base + current.length ||
        known->id == current.id) {
        return std::nullopt;
    }
    return *known;
}

// Returns an export that must go first, if there is one.
std::optional<Export> try_to_list(const Export& added) {
    const Lock held(lock);
    Export* place = first_ending_after(added.base);
    if (place != end_of_exports() && place->base < added.base + added.length) {
        return place->id == added.id ? std::nullopt : std::optional(*place);
    }
    if (export_count == exports.size()) return exports[added.id % exports.size()];
    std::copy_backward(place, end_of_exports(), end_of_exports() + 1);
    *place = added;
    ++export_count;
    return std::nullopt;
}

// MPICH's cuMemFree asks for the bounds of its argument, drops that range from the cache, and
// passes the argument on. The driver refuses this one, which is no memory of its own.
void forget(const Export& ended) {
    MLC_DEBUG_LOG("mpich: dropping the handle of %p, %zu bytes",
                  static_cast<const void*>(ended.base), ended.length);
    being_forgotten = &ended;
    call_relaxed(mpi_free, &export_count);  // even a refused free might end a capture
    being_forgotten = nullptr;

    // Only now, or another thread could find no predecessor, and send the old handle.
    const Lock held(lock);
    Export* known = first_ending_after(ended.base);
    if (known == end_of_exports() || known->id != ended.id) return;
    std::copy(known + 1, end_of_exports(), known);
    --export_count;
}

std::span<const char> code_of(const void* function) {
    return {static_cast<const char*>(function), hook::size_of_symbol(function)};
}

}  // namespace

void note_free_functions(const void* cu_mem_free, const void* cuda_free) {
    mpi_free = reinterpret_cast<Release*>(const_cast<void*>(cu_mem_free));
    free_functions = {code_of(cu_mem_free), code_of(cuda_free)};
}

// Nothing but the stack tells.
[[gnu::noinline]] bool may_be_inside_free() {
    if (mpi_free == nullptr) return false;
    std::array<void*, 10> frames{};
    if (backtrace(frames.data(), frames.size()) < 5) return true;
    return std::ranges::any_of(free_functions, [&](std::span<const char> code) {
        return std::ranges::any_of(frames, [&](const void* frame) {
            return frame > code.data() && frame <= code.data() + code.size();
        });
    });
}

void note_export(const mlc_info_t& allocation) {
    if (mpi_free == nullptr || allocation.length == 0) return;
    while (const std::optional<Export> obstacle = try_to_list(export_of(allocation))) {
        forget(*obstacle);
    }
}

bool forget_predecessors(const mlc_info_t& allocation) {
    while (const std::optional<Export> ended = predecessor_of(export_of(allocation))) {
        if (may_be_inside_free()) return false;  // forget() would take its lock again
        forget(*ended);
    }
    return true;
}

}  // namespace mlc::adapter::mpich
