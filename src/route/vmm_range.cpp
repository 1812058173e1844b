#include "route/vmm_range.hpp"

#include <iterator>
#include <optional>

#include "base/log.hpp"
#include "cuda/driver.hpp"

namespace mlc::route {
namespace {

struct Chunk {
    Range reservation;
    Range mapping;
    cuda::ChunkProperties properties;
};

// Empty unless VMM memory is mapped at the address.
std::optional<Chunk> chunk_at(const cuda::Driver& driver, Address address) {
    Chunk chunk{};
    cuda::AllocationHandle handle = 0;
    if (driver.retain_handle(&handle, pointer_to(address)) != cuda::kSuccess) return std::nullopt;
    const cuda::Result result = driver.chunk_properties(&chunk.properties, handle);
    driver.release_handle(handle);
    if (result != cuda::kSuccess) return std::nullopt;

    using enum cuda::PointerAttribute;
    cuda::PointerAttribute attributes[] = {kRangeStart, kRangeSize, kMappingBase, kMappingSize};
    Address reserved_at = 0, mapped_at = 0;
    std::size_t reserved = 0, mapped = 0;
    void* outputs[] = {&reserved_at, &reserved, &mapped_at, &mapped};
    if (driver.pointer_attributes(std::size(attributes), attributes, outputs, address) !=
        cuda::kSuccess)
        return std::nullopt;
    chunk.reservation = Range::at(reserved_at, reserved);
    chunk.mapping = Range::at(mapped_at, mapped);
    return chunk.mapping.contains(address) ? std::optional(chunk) : std::nullopt;
}

bool are_alike(const cuda::ChunkProperties& one, const cuda::ChunkProperties& other) {
    return one.type == other.type && one.handle_types == other.handle_types &&
           one.location == other.location && one.compression == other.compression &&
           one.rdma_capable == other.rdma_capable && one.usage == other.usage;
}

}  // namespace

bool is_uniform_vmm_range(Range range) {
    const cuda::Driver& driver = *cuda::driver();
    const std::optional<Chunk> first = chunk_at(driver, range.begin);
    if (!first || !first->reservation.contains(range)) {
        MLC_TRACE_LOG("route: the range at %p is not in one VMM reservation",
                      pointer_to(range.begin));
        return false;
    }
    for (Address address = first->mapping.end; address < range.end;) {
        const std::optional<Chunk> next = chunk_at(driver, address);
        if (!next || !are_alike(first->properties, next->properties)) {
            MLC_TRACE_LOG("route: the VMM chunk at %p differs from the first", pointer_to(address));
            return false;
        }
        address = next->mapping.end;
    }
    return true;
}

}  // namespace mlc::route
