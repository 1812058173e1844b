#include "tools/check/compare.hpp"

#include <iterator>
#include <utility>

namespace mlc::tools {
namespace {

std::string differs(const char* who, const std::string& said, const std::string& expected) {
    return std::string(who) + " says " + said + ", the driver " + expected;
}

// The driver's range attributes mean something else for each family of memory. Its buffer id does
// not: it is the same throughout one allocation, and changes at either edge.
bool is_whole_allocation(const Driver& cuda, DevicePointer base, std::size_t length,
                         unsigned long long id) {
    const auto inside = [&](DevicePointer byte) { return ask_driver(cuda, byte).buffer_id == id; };
    return !inside(base - 1) && inside(base) && inside(base + length - 1) && !inside(base + length);
}

std::string compare_edges(const Driver& cuda, const Buffer& buffer) {
    const std::pair<const char*, DevicePointer> edges[] = {{"first byte: ", buffer.base},
                                                           {"last byte: ", buffer.last()},
                                                           {"one past: ", buffer.last() + 1}};
    // The first round may fill the cache, so that only the second is answered from it.
    for (int round = 0; round < 2; ++round) {
        for (const auto& [where, address] : edges) {
            const std::string difference = compare_byte(cuda, address);
            if (!difference.empty()) return where + difference;
        }
    }
    return "";
}

}  // namespace

DriverAnswer ask_driver(const Driver& cuda, DevicePointer address) {
    unsigned type = 0;
    unsigned managed = 0;
    DriverAnswer answer;
    PointerAttribute attributes[] = {PointerAttribute::kMemoryType, PointerAttribute::kIsManaged,
                                     PointerAttribute::kDeviceOrdinal, PointerAttribute::kBufferId};
    void* values[] = {&type, &managed, &answer.device, &answer.buffer_id};
    cuda.cuPointerGetAttributes(std::size(attributes), attributes, values, address);

    if (managed) {
        answer.kind = MLC_KIND_MANAGED;
    } else if (type == cuda::kMemoryTypeDevice) {
        answer.kind = MLC_KIND_DEVICE;
    } else if (type == cuda::kMemoryTypeHost) {
        answer.kind = MLC_KIND_PINNED;
    } else {
        return {};
    }
    return answer;
}

std::string compare_byte(const Driver& cuda, DevicePointer address) {
    const DriverAnswer truth = ask_driver(cuda, address);
    const char* true_kind = mlc_kind_string(truth.kind);

    const mlc_kind_t kind = mlc_kind(as_pointer(address));
    if (kind != truth.kind) return differs("mlc_kind", mlc_kind_string(kind), true_kind);

    mlc_info_t info{};
    info.struct_size = sizeof info;
    const mlc_status_t status = mlc_query(as_pointer(address), 1, &info);
    if (status != MLC_OK) return differs("mlc_query", mlc_status_string(status), true_kind);
    if (info.kind != truth.kind) return differs("mlc_query", mlc_kind_string(info.kind), true_kind);
    if (info.device != truth.device) {
        return differs("mlc_query", "device " + std::to_string(info.device),
                       "device " + std::to_string(truth.device));
    }
    if (truth.kind != MLC_KIND_HOST &&
        !is_whole_allocation(cuda, as_address(info.base), info.length, truth.buffer_id)) {
        const auto offset = static_cast<long long>(address - as_address(info.base));
        return differs("mlc_query",
                       "byte " + std::to_string(offset) + " of " + std::to_string(info.length),
                       "has other bounds");
    }
    return "";
}

std::string compare_live(const Driver& cuda, const Buffer& buffer, Tolerance tolerance) {
    const DriverAnswer truth = ask_driver(cuda, buffer.base);
    if (truth.kind != buffer.kind) {
        return differs("the way", mlc_kind_string(buffer.kind), mlc_kind_string(truth.kind));
    }
    const auto reads_as_host = [](DevicePointer byte) {
        return mlc_kind(as_pointer(byte)) == MLC_KIND_HOST;
    };
    if (tolerance == Tolerance::kUnseenRegistrationReadsAsHost &&
        buffer.origin == MLC_ORIGIN_REGISTERED &&
        (reads_as_host(buffer.base) || reads_as_host(buffer.last()))) {
        return "";
    }
    return compare_edges(cuda, buffer);
}

std::string compare_released(const Driver& cuda, const Buffer& buffer, Tolerance tolerance) {
    const std::string difference = buffer.outlives_release ? compare_live(cuda, buffer, tolerance)
                                                           : compare_edges(cuda, buffer);
    return difference.empty() ? "" : "after release, " + difference;
}

}  // namespace mlc::tools
