// The part of UCX's ABI that the adapter uses. Most of it is exported but has no installed header.
// It is the same from 1.13 to 1.22, except for what Layout describes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace mlc::adapter::ucx {

using Status = std::int8_t;  // ucs_status_t is a packed enumeration
constexpr Status kOk = 0;
constexpr Status kUnsupported = -22;

constexpr int kEventAlloc = 1 << 20;
constexpr int kEventFree = 1 << 21;
constexpr int kMemoryTypeEvents = kEventAlloc | kEventFree;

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

// What differs between versions that share a soname.
struct Layout {
    int unknown_type;  // UCS_MEMORY_TYPE_UNKNOWN, which follows the last real type
    bool has_flags;    // events and lookups carry mem_flags
};

constexpr std::optional<Layout> layout_of(unsigned major, unsigned minor) {
    if (major != 1 || minor < 13 || minor > 22) return std::nullopt;
    const int unknown_type = minor <= 15 ? 5 : minor == 16 ? 6 : minor <= 20 ? 9 : 10;
    return Layout{unknown_type, minor >= 22};
}

}  // namespace mlc::adapter::ucx
