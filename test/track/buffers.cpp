#include "track/buffers.hpp"

#include <sys/mman.h>

namespace mlc::soak {
namespace {

using tools::as_address;
using tools::as_pointer;

constexpr tools::ChunkProperties kChunk;

// Straight from the kernel, which hands out the addresses that the driver has just given up.
DevicePointer map_host(std::size_t length) {
    void* memory =
        mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw tools::Failure("mmap failed");
    return as_address(memory);
}

DevicePointer map_chunk(const tools::Driver& cuda, std::size_t length) {
    DevicePointer base = 0;
    tools::AllocationHandle chunk = 0;
    const tools::Access access;
    cuda.cuMemAddressReserve(&base, length, 0, 0, 0);
    cuda.cuMemCreate(&chunk, length, &kChunk, 0);
    cuda.cuMemMap(base, length, 0, chunk, 0);
    cuda.cuMemSetAccess(base, length, &access, 1);
    cuda.cuMemRelease(chunk);
    return base;
}

}  // namespace

Supplier::Supplier(const tools::Driver& cuda) : cuda_(cuda) {
    cuda_.cuStreamCreate(&stream_, tools::kStreamNonBlocking);
    cuda_.cuMemGetAllocationGranularity(&granule_, &kChunk, tools::kGranularityMinimum);
}

Supplier::~Supplier() { cuda_.cuStreamDestroy_v2.attempt(stream_); }

Buffer Supplier::allocate(Way way, std::size_t length) const {
    Buffer buffer{way, 0, way == Way::kMapped ? granule_ : length, MLC_KIND_DEVICE};
    switch (way) {
        case Way::kAsync: cuda_.cuMemAllocAsync(&buffer.base, length, stream_); break;
        case Way::kPlain: cuda_.cuMemAlloc_v2(&buffer.base, length); break;
        case Way::kMapped: buffer.base = map_chunk(cuda_, granule_); break;
        case Way::kPinned: {
            void* memory = nullptr;
            cuda_.cuMemAllocHost_v2(&memory, length);
            buffer = {way, as_address(memory), length, MLC_KIND_PINNED};
            break;
        }
        case Way::kRegistered:
            buffer = {way, map_host(length), length, MLC_KIND_PINNED};
            cuda_.cuMemHostRegister_v2(as_pointer(buffer.base), length, 0);
            break;
        case Way::kHost: return {way, map_host(length), length};
    }
    buffer.id = id_by_driver(buffer.base);
    return buffer;
}

void Supplier::release(const Buffer& buffer) const {
    void* const pointer = as_pointer(buffer.base);
    switch (buffer.way) {
        case Way::kAsync: cuda_.cuMemFreeAsync(buffer.base, stream_); break;
        case Way::kPlain: cuda_.cuMemFree_v2(buffer.base); break;
        case Way::kPinned: cuda_.cuMemFreeHost(pointer); break;
        case Way::kMapped:
            cuda_.cuMemUnmap(buffer.base, buffer.length);
            cuda_.cuMemAddressFree(buffer.base, buffer.length);
            break;
        case Way::kRegistered: cuda_.cuMemHostUnregister(pointer); [[fallthrough]];
        case Way::kHost: munmap(pointer, buffer.length); break;
    }
}

std::uint64_t Supplier::id_by_driver(DevicePointer address) const {
    std::uint64_t type = 0;
    std::uint64_t id = 0;
    tools::PointerAttribute questions[] = {tools::PointerAttribute::kMemoryType,
                                           tools::PointerAttribute::kBufferId};
    void* answers[] = {&type, &id};
    cuda_.cuPointerGetAttributes(2, questions, answers, address);
    return type != 0 ? id : 0;
}

}  // namespace mlc::soak
