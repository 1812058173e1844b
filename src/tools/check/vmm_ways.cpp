// Virtual memory management: chunks of memory mapped into a reservation of addresses.
#include <unistd.h>

#include "tools/check/way_families.hpp"

namespace mlc::tools {
namespace {

std::size_t granularity(const Driver& cuda, const ChunkProperties& properties) {
    std::size_t length = 0;
    cuda.cuMemGetAllocationGranularity.if_supported(&length, &properties, kGranularityMinimum);
    return length;
}

AllocationHandle create_chunk(Lease& lease, std::size_t length, const ChunkProperties& properties) {
    AllocationHandle chunk = 0;
    lease.cuda.cuMemCreate.if_supported(&chunk, length, &properties, 0);
    lease.finally([&lease, chunk] { lease.cuda.cuMemRelease(chunk); });
    return chunk;
}

// Maps the chunks side by side, for one call to unmap. The reservation has room on either side,
// since the driver's range attributes describe it and not the mapping.
void map_chunks(Lease& lease, std::initializer_list<AllocationHandle> chunks, std::size_t length,
                Location location) {
    const std::size_t mapped = chunks.size() * length;
    const std::size_t reserved = length + mapped + length;
    DevicePointer reservation = 0;
    lease.cuda.cuMemAddressReserve(&reservation, reserved, 0, 0, 0);
    lease.finally([=, &lease] { lease.cuda.cuMemAddressFree(reservation, reserved); });

    const bool on_host = location.type == kLocationHostNuma;
    const DevicePointer base = reservation + length;
    DevicePointer next = base;
    for (const AllocationHandle chunk : chunks) {
        lease.cuda.cuMemMap(next, length, 0, chunk, 0);
        lease.hold({next, length, on_host ? MLC_KIND_PINNED : MLC_KIND_DEVICE, MLC_ORIGIN_VMM});
        next += length;
    }
    lease.on_release([=, &lease] { lease.cuda.cuMemUnmap(base, mapped); });

    const Access access[] = {{}, {.location = location}};
    lease.cuda.cuMemSetAccess(base, mapped, access, on_host ? 2 : 1);
}

template <int kLocation>
void one_chunk(Lease& lease) {
    const ChunkProperties properties{.location = {kLocation, 0}};
    const std::size_t length = granularity(lease.cuda, properties);
    map_chunks(lease, {create_chunk(lease, length, properties)}, length, properties.location);
}

void two_chunks(Lease& lease) {
    const std::size_t length = granularity(lease.cuda, {});
    const auto chunks = {create_chunk(lease, length, {}), create_chunk(lease, length, {})};
    map_chunks(lease, chunks, length, {});
}

void one_chunk_twice(Lease& lease) {
    const std::size_t length = granularity(lease.cuda, {});
    const AllocationHandle chunk = create_chunk(lease, length, {});
    map_chunks(lease, {chunk, chunk}, length, {});
}

void imported_chunk(Lease& lease) {
    const Export shared = lease.gpu.exporter.request(Sharing::kChunk);
    lease.finally([shared] { close(shared.fd); });
    AllocationHandle chunk = 0;
    lease.cuda.cuMemImportFromShareableHandle.if_supported(&chunk, as_shareable_handle(shared.fd),
                                                           cuda::kHandleTypeFd);
    lease.finally([&lease, chunk] { lease.cuda.cuMemRelease(chunk); });
    map_chunks(lease, {chunk}, shared.length, {});
}

constexpr Way kWays[] = {
    {"vmm", one_chunk<kLocationDevice>}, {"vmm-host", one_chunk<kLocationHostNuma>},
    {"vmm-two-chunks", two_chunks},      {"vmm-alias", one_chunk_twice},
    {"vmm-import", imported_chunk},
};

}  // namespace

std::span<const Way> vmm_ways() { return kWays; }

}  // namespace mlc::tools
