// What a buffer's first message does, and what later ones no longer do.
#include <cstdint>
#include <cstdio>

#include "adapter/mpi/jobs.hpp"
#include "sim/control.h"
#include "tools/check/gpu.hpp"

namespace mlc::test {
namespace {

using namespace tools;

// Short enough to be copied: passing a buffer by IPC has questions of its own for the driver.
constexpr int kMessageLength = 64;
constexpr std::size_t kBufferLength = 4096;

void send_and_receive(const Messenger& mpi, DevicePointer buffer) {
    mpi.shift(as_pointer(buffer), as_pointer(buffer + kMessageLength), kMessageLength, 0);
}

std::uint64_t pointer_queries() {
    const auto calls = MLC_SIM_FIND(dlopen("libcuda.so.1", RTLD_LAZY), mlc_sim_calls);
    if (calls == nullptr) throw Unsupported("only the simulated driver counts calls");
    return calls("cuPointerGetAttribute") + calls("cuPointerGetAttributes") +
           calls("cuMemGetAddressRange_v2") + calls("cuMemRetainAllocationHandle");
}

// UCX sets it on the whole context where the driver can, and otherwise on the buffer.
bool has_sync_memops(const Driver& cuda, DevicePointer buffer) {
    constexpr unsigned kContextSyncMemops = 0x80;
    unsigned flags = 0;
    find_entry<unsigned*>("cuCtxGetFlags")(&flags);
    auto attribute = PointerAttribute{6};
    std::uint64_t value = 0;
    void* output = &value;
    cuda.cuPointerGetAttributes(1, &attribute, &output, buffer);
    return value != 0 || (flags & kContextSyncMemops) != 0;
}

}  // namespace

void count_warm_queries(const Messenger& mpi) {
    Gpu gpu(open_driver());
    gpu.enter();
    mpi.start();
    Bytes host(kBufferLength);
    DevicePointer device = 0;
    gpu.driver.cuMemAlloc_v2(&device, kBufferLength);
    for (const DevicePointer buffer : {as_address(host.data()), device}) {
        const auto queries_in = [&](int rounds) {
            const std::uint64_t before = pointer_queries();
            for (int round = 0; round < rounds; ++round) {
                send_and_receive(mpi, buffer);
                mpi.on_all_ranks(true);
            }
            return pointer_queries() - before;
        };
        queries_in(20);  // until the transport has settled on its paths
        std::printf("%s: %ju queries\n", buffer == device ? "device" : "host",
                    std::uintmax_t{queries_in(20)});
    }
    mpi.stop();
}

void watch_sync_memops(const Messenger& mpi) {
    Gpu gpu(open_driver());
    gpu.enter();
    mpi.start();
    // The driver gives the same address again only once the transport has what it needs.
    bool reused = false;
    DevicePointer previous = 0;
    for (int round = 0; round < 4; ++round) {
        find_entry<unsigned>("cuCtxSetFlags").attempt(0);
        DevicePointer buffer = 0;
        gpu.driver.cuMemAlloc_v2(&buffer, kBufferLength);
        expect(!has_sync_memops(gpu.driver, buffer), "a new buffer lacks SYNC_MEMOPS");
        send_and_receive(mpi, buffer);
        expect(has_sync_memops(gpu.driver, buffer), "the first message sets SYNC_MEMOPS");
        gpu.driver.cuMemFree_v2(buffer);
        reused |= buffer == previous;
        previous = buffer;
    }
    expect(reused, "an address is used again");
    std::puts("set on first use");
    mpi.stop();
}

}  // namespace mlc::test
