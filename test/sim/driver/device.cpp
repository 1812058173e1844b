// Two devices that describe themselves as an H100 does.

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "api.hpp"
#include "heap.hpp"

namespace mlc::sim {
namespace {

struct Attribute {
    int number;
    int value;
    int since = 0;
};

constexpr int kPciBus = 33;
constexpr int kPoolHandleTypes = 119;
constexpr int kMpsEnabled = 133;
constexpr int kLastAttribute = 147;

// The others are 0.
constexpr Attribute kAttributes[] = {
    {1, 1024},        // threads per block
    {10, 32},         // warp size
    {16, 132},        // multiprocessors
    {19, 1},          // can map host memory
    {40, 3},          // copy engines
    {41, 1},          // unified addressing
    {75, 9},          // compute capability, major
    {83, 1},          // managed memory
    {89, 1},          // concurrent managed access
    {91, 1},          // registered memory keeps its address
    {99, 1},          // host registration
    {102, 1},         // virtual memory management
    {103, 1},         // file descriptor handles
    {110, 1},         // RDMA with virtual memory management
    {115, 1},         // pools
    {116, 1},         // RDMA
    {119, 9},         // pool handle types
    {124, 1, 11070},  // dma-buf
    {128, 1, 12030},  // fabric handles
    {134, 0, 12020},  // host NUMA node
    {136, 0, 12080},  // decompression algorithms
    {137, 0, 12080},  // longest decompression
    {141, 1, 12090},  // virtual memory management on a host NUMA node
    {142, 1, 12090},  // pools on a host NUMA node
};

}  // namespace

Result device_get(Device& result, Ordinal device) {
    result = device;
    return kSuccess;
}

Result device_get_count(int& count) {
    count = device_count();
    return kSuccess;
}

Result device_get_name(char& name, int size, Ordinal) {
    if (size <= 0) return kInvalidValue;
    std::snprintf(&name, size, "Simulated GPU");
    return kSuccess;
}

Result device_get_uuid(char (&uuid)[16], Ordinal device) {
    std::memcpy(uuid, "memlocus-sim-gp", sizeof uuid);
    // Each job has cards of its own.
    const char* const job = std::getenv("MLC_SIM_JOB");
    const size_t stamp = job != nullptr ? std::hash<std::string_view>()(job) : 0;
    if (stamp != 0) std::memcpy(uuid, &stamp, sizeof stamp);
    uuid[sizeof uuid - 1] = static_cast<char>(card_of(device) + 1);
    return kSuccess;
}

Result device_get_bus_id(char& text, int size, Ordinal device) {
    if (size <= 0) return kInvalidValue;
    std::snprintf(&text, size, "0000:%02X:00.0", card_of(device) + 1);
    return kSuccess;
}

Result device_total_memory(size_t& bytes, Ordinal device) {
    bytes = capacity_of(device);
    return kSuccess;
}

Result device_get_attribute(int& value, int number, Ordinal device) {
    const auto* found = std::ranges::find(kAttributes, number, &Attribute::number);
    const Attribute attribute = found == std::end(kAttributes) ? Attribute{number, 0} : *found;
    if (number < 1 || number > kLastAttribute || version() < attribute.since) return kInvalidValue;
    value = number == kPciBus ? card_of(device) + 1 : attribute.value;
    if (const char* mps = number == kMpsEnabled ? std::getenv("MLC_SIM_MPS") : nullptr)
        value = *mps == '1';
    if (number == kPoolHandleTypes && version() < 12030) {
        value = kHandleTypeFd;
    }
    return kSuccess;
}

Result device_can_access_peer(int& can, Ordinal device, Ordinal peer) {
    can = device != peer && std::getenv("MLC_SIM_NO_PEER_ACCESS") == nullptr;
    return kSuccess;
}

}  // namespace mlc::sim
