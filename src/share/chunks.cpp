#include "share/chunks.hpp"

#include <fcntl.h>

#include <array>
#include <atomic>

namespace mlc::share {
namespace {

using stream::calls;

Descriptor export_handle(cuda::AllocationHandle handle) {
    int number = -1;
    if (calls().export_chunk(&number, handle, cuda::kHandleTypeFd, 0) != cuda::kSuccess) return {};
    fcntl(number, F_SETFD, FD_CLOEXEC);
    return Descriptor(number);
}

// A chunk passes several times faster while each process has some exported descriptor open. One for
// a real chunk would pin that, so this exports the smallest chunk that there is, and keeps it.
void keep_a_descriptor_open(cuda::Device device) {
    static constinit std::atomic<bool> tried{false};
    if (tried.exchange(true)) return;
    const cuda::ChunkProperties properties{.handle_types = cuda::kHandleTypeFd,
                                           .location = {.id = device}};
    std::size_t size = 0;
    cuda::AllocationHandle handle = 0;
    if (calls().chunk_granularity(&size, &properties, cuda::kGranularityMinimum) ==
            cuda::kSuccess &&
        calls().create_chunk(&handle, size, &properties, 0) == cuda::kSuccess) {
        export_handle(handle).release();
        calls().release_handle(handle);
    }
}

}  // namespace

Range reservation_around(Address address) {
    std::array attributes{cuda::PointerAttribute::kRangeStart, cuda::PointerAttribute::kRangeSize};
    Address base = 0;
    std::size_t size = 0;
    std::array<void*, 2> outputs{&base, &size};
    calls().pointer_attributes(attributes.size(), attributes.data(), outputs.data(), address);
    const Range reservation = Range::at(base, size);
    return reservation.contains(address) ? reservation : Range{};
}

Descriptor export_chunk(Address address, cuda::Device device) {
    keep_a_descriptor_open(device);
    cuda::AllocationHandle handle = 0;
    if (calls().retain_handle(&handle, pointer_to(address)) != cuda::kSuccess) return {};
    Descriptor descriptor = export_handle(handle);
    calls().release_handle(handle);
    return descriptor;
}

Error map_chunk(int descriptor, Range place, cuda::Device device) {
    keep_a_descriptor_open(device);
    cuda::AllocationHandle handle = 0;
    cuda::Result result =
        calls().import_chunk(&handle, pointer_to(descriptor), cuda::kHandleTypeFd);
    if (result != cuda::kSuccess) return driver_failure("cannot import a chunk", result);
    result = calls().map_chunk(place.begin, place.length(), 0, handle, 0);
    calls().release_handle(handle);
    if (result != cuda::kSuccess) return driver_failure("cannot map a chunk", result);

    const cuda::Access access{.location = {.id = device}};
    result = calls().set_access(place.begin, place.length(), &access, 1);
    if (result == cuda::kSuccess) return {};
    calls().unmap_chunks(place.begin, place.length());
    if (result == cuda::kOutOfMemory) return driver_failure("cannot map a chunk", result);
    return {MLC_ERR_UNSUPPORTED, "this GPU cannot access its exporter's", 0, result};
}

}  // namespace mlc::share
