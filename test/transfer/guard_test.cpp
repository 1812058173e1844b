// A transport's copies with an IPC mapping end beside a kernel that fills the GPU.

#include "tools/check/exporter.hpp"
#include "transfer/fixture.hpp"
#include "transfer/full_gpu.hpp"
#include "transfer/guards.hpp"

extern "C" int copy_as_transport(void* copy, unsigned long long to, unsigned long long from,
                                 std::size_t size, void* stream);

namespace mlc::test {
namespace {

constexpr std::size_t kSize = 100'000;

// It must start before this process uses CUDA.
struct WithExporter {
    static const tools::Exporter& exporter() {
        static const tools::Driver driver = tools::open_driver();
        static const tools::Exporter instance(driver);
        return instance;
    }
    WithExporter() { exporter(); }
};

class Guards : WithExporter, public Transfers {
  protected:
    Guards() {
        load_kernels();
        const tools::Export shared = exporter().request(tools::Sharing::kLegacyIpc);
        cuda.cuIpcOpenMemHandle_v2(&mapping, shared.handle, cuda::kIpcLazyPeerAccess);
    }

    // Whether it ends soon. If so, it must be right.
    bool ends(Address to, Address from, Stream stream, const char* entry = "cuMemcpyAsync") const {
        const Bytes sent = noise(kSize);
        put(from, sent);
        void* const function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), entry);
        EXPECT_EQ(copy_as_transport(function, to, from, kSize, stream), 0);
        const bool has_ended = try_driver("cuStreamQuery", stream) == 0;
        EXPECT_EQ(get(to, kSize) == sent, has_ended);
        return has_ended;
    }

    DevicePointer mapping = 0;
    const Staging staging = Staging::take(gpu, Place::kDevice, kSize);
    const DevicePointer plain = allocate(kSize);
};
FIXTURE_NEEDS(Guards, .modes = kBistro, .own_process = true);

using AllGuards = Guards;
FIXTURE_NEEDS(AllGuards, .modes = kBistro, .own_process = true);

TEST_F(Guards, CopiesWithStagingFindRoom) {
    ASSERT_EQ(mlc_report_start(), MLC_OK);  // which stands before the same entries
    const Stream stream = make_stream(0);
    EXPECT_TRUE(ends(staging.address(), mapping, stream));
    const FullGpu full(make_stream());
    EXPECT_TRUE(ends(staging.address(), mapping, stream));
    EXPECT_TRUE(ends(mapping, staging.address(), stream, "cuMemcpyDtoDAsync_v2"));
}

TEST_F(Guards, OtherCopiesArePassedOn) {
    const Stream programs = make_stream();
    const Stream transports = make_stream();
    const FullGpu full(make_stream());
    EXPECT_FALSE(ends(plain, mapping, transports));
    drive("cuMemcpyAsync", staging.address(), mapping, kSize, programs);
    EXPECT_EQ(try_driver("cuStreamQuery", programs), cuda::kNotReady);
}

TEST_F(Guards, ACopyKeepsItsPlaceBehindEarlierWork) {
    const Stream blocking = make_stream(0);
    const Stream busy = make_stream();
    for (const auto& [earlier, stream] : {std::pair{Stream{}, blocking}, {busy, busy}}) {
        const FullGpu full(earlier);
        EXPECT_FALSE(ends(staging.address(), mapping, stream));
    }
}

using Detours = AllGuards;
FIXTURE_NEEDS(Detours, .modes = kBistro, .own_process = true);

TEST_F(Detours, ShortCopiesToTheGpuNeedNoRoomAndKeepTheirOrder) {
    transfer::assume_turns(true);
    const Stream stream = make_stream();
    const Address other = allocate(kSize);
    const Staging pinned = Staging::take(gpu, Place::kPinned, kSize);
    void* const function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemcpyAsync");
    const FullGpu full(make_stream());
    for (const std::size_t size : {2, 3, 4097, 65535, 65536}) {
        const Bytes sent = noise(size);
        std::memcpy(pointer_to(pinned.address()), sent.data(), size);
        for (const Address source : {address_of(sent.data()), pinned.address()}) {
            put(other, Bytes(size + 1));
            std::this_thread::sleep_for(std::chrono::milliseconds(1));  // or they would be a burst
            for (const auto& [to, from] :
                 {std::pair<Address, Address>{plain, source}, {mapping, plain}, {other, mapping}}) {
                ASSERT_EQ(copy_as_transport(function, to, from, size, stream), 0);
            }
            drive("cuStreamSynchronize", stream);
            EXPECT_TRUE(get(other, size) == sent && get(other + size, 1) == Bytes(1))
                << size << " bytes";
        }
    }
}

TEST_F(Detours, WaitForTheDefaultStreamAsTheCopyWould) {
    transfer::assume_turns(true);
    const Stream blocking = make_stream(0);
    const Bytes sent = noise(1000);
    put(mapping, sent);
    put(plain, Bytes(sent.size()));
    {
        const FullGpu full(Stream{});
        void* const function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemcpyAsync");
        ASSERT_EQ(copy_as_transport(function, plain, mapping, sent.size(), blocking), 0);
        EXPECT_EQ(try_driver("cuStreamQuery", blocking), cuda::kNotReady);
        EXPECT_TRUE(get(plain, sent.size()) == Bytes(sent.size()));
    }
    EXPECT_TRUE(get(plain, sent.size()) == sent);
}

TEST_F(AllGuards, CopiesWithTheProgramsBuffersFindRoomToo) {
    transfer::guard_all_ipc_copies();
    const Stream stream = make_stream(0);
    const FullGpu full(make_stream());
    EXPECT_TRUE(ends(plain, mapping, stream));
}

}  // namespace
}  // namespace mlc::test
