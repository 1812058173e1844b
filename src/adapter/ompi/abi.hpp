// What the adapter touches of Open MPI 5.0, in a build without debugging. Each user checks the part
// that it relies on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mlc::adapter::ompi {

constexpr int kSuccess = 0;
constexpr int kError = -1;
constexpr int kOutOfResource = -2;
constexpr int kNotSupported = -8;

// ---- Objects ------------------------------------------------------------------------------------

using Method = void (*)(void* object);

struct Class {
    const char* name;
    const Class* parent;
    Method construct;
    Method destruct;
    int initialised;
    int depth;
    const Method* constructors;  // these two end with null
    const Method* destructors;
    std::size_t size;
};

// When its last reference goes, Open MPI runs the destructors and calls free().
struct Object {
    const Class* type;
    std::int32_t references;
};

struct ListItem {
    Object object;
    std::array<void*, 3> links;
};

struct Component {
    std::array<char, 84> versions;
    std::array<char, 64> name;
    std::array<char, 116> rest;
    void* initialise;
    int (*progress)();  // of a transport
};

struct Process {
    static constexpr std::uint16_t kOnThisNode = 0x0004;

    ListItem item;
    std::uint32_t job;
    std::uint32_t rank;
    std::uint32_t architecture;
    std::uint16_t locality;
};

// ---- The accelerator ----------------------------------------------------------------------------

// 0 for host memory, 1 for GPU memory, or a negative error.
using CheckAddr = int(const void* address, int* device, std::uint64_t* flags);

// A stream or an event.
struct Handle {
    Object object;
    void** drivers;  // points to the CUstream or CUevent
};

// In 6.0 only the first slot is the same.
struct Accelerator {
    CheckAddr* check_addr;
    int (*create_stream)(int device, Handle** stream);
    int (*create_event)(int device, Handle** event);
    int (*record_event)(int device, Handle* event, Handle* stream);
    int (*query_event)(int device, Handle* event);
    int (*copy_async)(int to_device, int from_device, void* to, const void* from, std::size_t size,
                      Handle* stream, int direction);
    std::array<void*, 5> memory;
    int (*host_register)(int device, void* address, std::size_t size);
    void* host_unregister;
    int (*get_device)(int* device);
    void* get_pci_address;
    int (*can_access_peer)(int* access, int device, int peer);
    void* get_buffer_id;
};

// ---- Transports, which Open MPI calls BTLs ------------------------------------------------------

struct Endpoint;  // a transport's own record of a peer
struct Transport;

struct Segment {
    void* data;
    std::uint64_t length;
};

struct Fragment {
    ListItem item;
    std::array<void*, 2> memory;
    Segment* segments;
};

// Walks over the user's buffer.
struct Convertor {
    static constexpr std::uint32_t kOnGpu = 0x00400000;

    Object object;
    std::uint32_t architecture;
    std::uint32_t flags;
};

using AddProcs = int(Transport*, std::size_t count, Process** processes, Endpoint** endpoints,
                     void* reachable);
using Send = int(Transport*, Endpoint*, Fragment*, std::uint8_t tag);
using SendInline = int(Transport*, Endpoint*, Convertor*, void* header, std::size_t header_size,
                       std::size_t size, std::uint8_t order, std::uint32_t flags, std::uint8_t tag,
                       Fragment** unsent);
using Get = int(Transport*, Endpoint*, void* to, std::uint64_t from, void* local_key,
                void* remote_key, std::size_t size, int flags, int order, void* callback,
                void* context, void* data);
using Register = void*(Transport*, Endpoint*, void* address, std::size_t size, std::uint32_t flags);
using Deregister = int(Transport*, void* key);

struct Transport {
    Component* component;
    std::size_t eager_limit;
    std::array<std::size_t, 5> other_sizes;
    std::uint32_t exclusivity;
    std::uint32_t latency;
    std::uint32_t bandwidth;
    std::array<std::uint32_t, 2> flags;
    std::array<std::size_t, 7> rdma_limits;
    AddProcs* add_procs;
    std::array<void*, 6> before_send;
    Send* send;
    SendInline* send_inline;
    void* put;
    Get* get;
    std::array<void*, 4> before_register;
    Register* register_memory;
    Deregister* deregister_memory;
    std::array<void*, 2> before_gpu_limits;
    std::size_t gpu_eager_limit;
    std::size_t gpu_rdma_limit;
    std::size_t gpu_fragment_size;
};

// A transport's place in ob1's lists for one peer.
struct Route {
    std::uint32_t flags;
    float weight;
    Transport* transport;
    Endpoint* endpoint;
};

struct Arrival {
    Endpoint* endpoint;
    const Segment* segments;
    std::size_t segment_count;
    std::uint8_t tag;
    void* data;
};

// An entry of the table of handlers, which is indexed by tag.
struct Receiver {
    void (*receive)(Transport*, const Arrival*);
    void* data;
};

}  // namespace mlc::adapter::ompi
