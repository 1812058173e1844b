// The part of UCX's ABI that the adapter uses. Most of it is exported but has no installed header.
// It has been the same since 1.13, except for what Layout describes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "memlocus.h"

namespace mlc::adapter::ucx {

using Status = std::int8_t;  // ucs_status_t is a packed enumeration
constexpr Status kOk = 0;
constexpr Status kNotFound = -12;  // from a lookup: host memory
constexpr Status kUnsupported = -22;

constexpr int kEventAlloc = 1 << 20;
constexpr int kEventFree = 1 << 21;
constexpr int kMemoryTypeEvents = kEventAlloc | kEventFree;

constexpr int kTypeHost = 0;
constexpr int kTypeCuda = 1;
constexpr int kTypeCudaManaged = 2;
constexpr std::uint8_t kUnknownDevice = 0xff;
constexpr std::uint8_t kRegistrable = 1;

// The mem_type member of ucm_event_t. Versions before 1.22 do not read past `type`.
struct Event {
    void* address;
    std::size_t size;
    int type;
    std::uint8_t device = kUnknownDevice;
    std::uint8_t flags = kRegistrable;
    char rest_of_union[42] = {};
};

// ucs_memory_info_t. Before 1.22 it ends after `length`.
struct MemoryInfo {
    int type;
    std::uint8_t device;
    void* base;
    std::size_t length;
    std::uint8_t flags;
};

using Callback = void (*)(int event_type, Event* event, void* arg);

struct Link {
    Link* previous;
    Link* next;
};

struct Handler {
    Link link;
    int events;
    int priority;
    Callback callback;
    void* arg;
};

struct Installer {
    Status (*install)(int events);
    void (*replay)(Handler* handler);
    Link link;
};

// The functions that the adapter stands in front of. Versions before 1.22 pass no flags, and ignore
// the ones that they are passed.
using AddHandler = Status(int events, int priority, Callback callback, void* arg);
using SetOptions = void(const void* options);
using Lookup = Status(const void* address, std::size_t size, MemoryInfo* info);
using Update = void(const void* address, std::size_t size, int type, std::uint8_t device,
                    std::uint8_t flags);
using Remove = void(const void* address, std::size_t size);

// What differs between versions that share a soname.
struct Layout {
    int unknown_type;  // UCS_MEMORY_TYPE_UNKNOWN, which follows the last real type
    bool has_flags;    // events and lookups carry mem_flags
};

inline bool is_from_managed_pool(const mlc_info_t& info) {
    return info.origin == MLC_ORIGIN_POOL && info.kind == MLC_KIND_MANAGED;
}

// The flags of memory that 1.22 is told is managed, where anything else is of unknown type.
// - A variable is not registrable, as in stock UCX: a network card cannot register one.
// - Memory from a managed pool is like other managed memory, and has SYNC_MEMOPS from the start.
//   See dma_buf.hpp for why UCX had better not query it.
inline std::optional<std::uint8_t> flags_as_managed(const Layout& layout, const mlc_info_t& info) {
    if (!layout.has_flags) return std::nullopt;
    if (info.origin == MLC_ORIGIN_VARIABLE) return 0;
    if (is_from_managed_pool(info)) return kRegistrable;
    return std::nullopt;
}

}  // namespace mlc::adapter::ucx
