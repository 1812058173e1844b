// The controls, and the habits of the simulation on which other tests rely.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <future>

#include "control.h"
#include "cuda_runtime.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int cuDriverGetVersion(int* version);
int cuGetProcAddress_v2(const char* name, void** entry, int version, uint64_t flags, int* status);
int cuMemAlloc_v2(void** pointer, size_t size);
int cuMemFree_v2(void* pointer);
int cuStreamWaitValue32_v2(cudaStream_t stream, void* word, unsigned value, unsigned flags);
}
// NOLINTEND(readability-identifier-naming)

static std::atomic<int> reservations_seen;

// The driver's import binds to this.
extern "C" void* mmap64(void* address, size_t size, int protection, int flags, int fd,
                        off64_t offset) noexcept {
    ++reservations_seen;
    return mmap(address, size, protection, flags, fd, offset);
}

namespace {

constexpr size_t kLarge = size_t{64} << 20;

void* allocate(size_t size = sizeof(int)) {
    void* pointer = nullptr;
    EXPECT_EQ(cudaMalloc(&pointer, size), cudaSuccess);
    return pointer;
}

cudaMemoryType type_of(const void* pointer) {
    cudaPointerAttributes attributes{};
    EXPECT_EQ(cudaPointerGetAttributes(&attributes, pointer), cudaSuccess);
    return attributes.type;
}

int read_int(const void* pointer) {
    int value = 0;
    EXPECT_EQ(cudaMemcpy(&value, pointer, sizeof value, cudaMemcpyDeviceToHost), cudaSuccess);
    return value;
}

void* entry(const char* name, int version, uint64_t flags = 0) {
    void* address = nullptr;
    EXPECT_EQ(cuGetProcAddress_v2(name, &address, version, flags, nullptr), 0);
    return address;
}

cudaStream_t independent_stream() {
    cudaStream_t stream = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    return stream;
}

class Simulation : public testing::Test {
  protected:
    void SetUp() override {
        GTEST_FLAG_SET(death_test_style, "threadsafe");
        ASSERT_EQ(cudaFree(nullptr), cudaSuccess);
    }
    void TearDown() override { EXPECT_EQ(cudaDeviceReset(), cudaSuccess); }
};

TEST_F(Simulation, CountsCallsAndErrors) {
    const auto calls = MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_calls);
    ASSERT_NE(calls, nullptr);
    void* pointer = allocate();
    const uint64_t all = calls(nullptr), frees = calls("cuMemFree_v2");
    const uint64_t errors = mlc_sim_errors(nullptr);
    EXPECT_EQ(cuMemFree_v2(pointer), 0);
    EXPECT_EQ(cuMemFree_v2(pointer), 1);
    EXPECT_EQ(calls(nullptr), all + 2);
    EXPECT_EQ(calls("cuMemFree_v2"), frees + 2);
    EXPECT_EQ(mlc_sim_errors(nullptr), errors + 1);
}

TEST_F(Simulation, FailsOnlyTheNthCallOfTheNamedEntry) {
    void *first = allocate(), *second = allocate();
    mlc_sim_fail("cuMemFree_v2", 2, cudaErrorUnknown);
    EXPECT_EQ(cudaFree(first), cudaSuccess);
    EXPECT_EQ(cudaFree(second), cudaErrorUnknown);
    EXPECT_EQ(cudaGetLastError(), cudaErrorUnknown);
    EXPECT_EQ(cudaFree(second), cudaSuccess);
}

TEST_F(Simulation, RunsCallbacksAroundTheEffect) {
    struct Look {
        void* pointer;
        cudaMemoryType seen = cudaMemoryTypeManaged;
    } before{allocate()}, after = before;
    const auto look = [](void* argument) {
        auto& at = *static_cast<Look*>(argument);
        at.seen = type_of(at.pointer);
    };
    mlc_sim_before("cuMemFree_v2", look, &before);
    mlc_sim_after("cuMemFree_v2", look, &after);
    EXPECT_EQ(cudaFree(before.pointer), cudaSuccess);
    EXPECT_EQ(before.seen, cudaMemoryTypeDevice);
    EXPECT_EQ(after.seen, cudaMemoryTypeUnregistered);
}

TEST_F(Simulation, AbortsWhenCalledUnderItsOwnLock) {
    const auto reenter = [](void*) { cuMemFree_v2(nullptr); };
    EXPECT_DEATH((mlc_sim_while_locked(nullptr, reenter, nullptr), cuMemFree_v2(nullptr)),
                 "holds its lock");
}

TEST_F(Simulation, RefusesAForkedChildEvenWithItsLockHeld) {
    int status = -1;
    const auto fork_and_call = [](void* result) {
        const pid_t child = fork();
        if (child == 0) _exit(cuMemFree_v2(nullptr));
        waitpid(child, static_cast<int*>(result), 0);
    };
    mlc_sim_while_locked(nullptr, fork_and_call, &status);
    EXPECT_EQ(cuMemFree_v2(nullptr), 0);
    EXPECT_EQ(status, W_EXITCODE(3, 0));
}

TEST_F(Simulation, KeepsDeviceMemoryFromTheCpuAndUnmapsLargeFrees) {
    void* pointer = allocate(kLarge);
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    EXPECT_EQ(syscall(SYS_write, ends[1], pointer, 1), -1);
    EXPECT_EQ(errno, EFAULT);
    for (const int end : ends) close(end);

    unsigned char resident = 0;
    EXPECT_EQ(mincore(pointer, 1, &resident), 0);
    EXPECT_EQ(cudaFree(pointer), cudaSuccess);
    EXPECT_EQ(mincore(pointer, 1, &resident), -1);
}

TEST_F(Simulation, ReservesThroughItsImportsUnlessToldToHide) {
    const int seen = reservations_seen;
    mlc_sim_hide_reservations(1);
    EXPECT_EQ(type_of(allocate(kLarge)), cudaMemoryTypeDevice);
    EXPECT_EQ(reservations_seen, seen);
    allocate(kLarge);
    EXPECT_EQ(reservations_seen, seen + 1);
}

TEST_F(Simulation, RunsOutOfMemoryAtItsCapacity) {
    size_t available = 0, total = 0;
    ASSERT_EQ(cudaMemGetInfo(&available, &total), cudaSuccess);
    mlc_sim_set_capacity(0, total - available + kLarge);
    void *first = allocate(kLarge), *second = nullptr;
    EXPECT_EQ(cuMemAlloc_v2(&second, kLarge), cudaErrorMemoryAllocation);
    EXPECT_EQ(cuMemFree_v2(first), 0);
    EXPECT_EQ(cuMemAlloc_v2(&second, kLarge), 0);
    mlc_sim_set_capacity(0, total);
}

TEST_F(Simulation, HoldsWorkBehindAWordUntilTheHostWritesIt) {
    std::atomic<unsigned>* word = nullptr;
    ASSERT_EQ(cudaMallocHost(&word, sizeof *word), cudaSuccess);
    *word = 0;
    void *source = allocate(), *unordered = allocate(), *ordered = allocate();
    cudaStream_t slow = independent_stream(), other = independent_stream();
    cudaEvent_t filled = nullptr;
    ASSERT_EQ(cudaEventCreate(&filled), cudaSuccess);

    ASSERT_EQ(cuStreamWaitValue32_v2(slow, word, 1, 0), 0);
    cudaMemsetAsync(source, 0xff, sizeof(int), slow);
    cudaEventRecord(filled, slow);
    cudaMemcpyAsync(unordered, source, sizeof(int), cudaMemcpyDefault, other);
    cudaStreamWaitEvent(other, filled);
    cudaMemcpyAsync(ordered, source, sizeof(int), cudaMemcpyDefault, other);
    std::promise<void> done;
    const auto finish = [](void* promise) { static_cast<decltype(&done)>(promise)->set_value(); };
    cudaLaunchHostFunc(other, finish, &done);
    EXPECT_EQ(cudaStreamQuery(other), cudaErrorNotReady);

    *word = 1;
    done.get_future().wait();
    EXPECT_EQ(read_int(unordered), 0);
    EXPECT_EQ(read_int(ordered), -1);
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST_F(Simulation, ReusesAStreamsHandleButNotItsId) {
    unsigned long long old_id = 0, new_id = 0;
    cudaStream_t stream = independent_stream();
    cudaStreamGetId(stream, &old_id);
    cudaStreamDestroy(stream);
    EXPECT_EQ(independent_stream(), stream);
    EXPECT_EQ(cudaStreamGetId(stream, &new_id), cudaSuccess);
    EXPECT_NE(new_id, old_id);
}

TEST_F(Simulation, ReplaysACaptureOnMemoryThatExistsOnlyMeanwhile) {
    cudaStream_t stream = independent_stream();
    void *result = allocate(), *scratch = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&scratch, sizeof(int), stream);
    cudaMemsetAsync(scratch, 0xff, sizeof(int), stream);
    cudaMemcpyAsync(result, scratch, sizeof(int), cudaMemcpyDefault, stream);
    cudaFreeAsync(scratch, stream);
    ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    ASSERT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
    EXPECT_EQ(read_int(result), 0);
    EXPECT_EQ(cudaGraphLaunch(executable, stream), cudaSuccess);
    EXPECT_EQ(read_int(result), -1);
    EXPECT_EQ(type_of(scratch), cudaMemoryTypeUnregistered);
}

TEST_F(Simulation, ShowsAKernelsViewOfAVariableWithoutADriverCall) {
    static int shadow[100];
    mlc_sim_register_variable(shadow, "table", sizeof shadow);
    ASSERT_EQ(cudaFree(nullptr), cudaSuccess);
    const uint64_t calls = mlc_sim_calls(nullptr);
    void *seen = mlc_sim_variable_address("table"), *asked = nullptr;
    EXPECT_EQ(mlc_sim_calls(nullptr), calls);
    EXPECT_EQ(type_of(seen), cudaMemoryTypeDevice);
    EXPECT_EQ(cudaGetSymbolAddress(&asked, shadow), cudaSuccess);
    EXPECT_EQ(asked, seen);
}

TEST_F(Simulation, GivesAGraphicsResourceAnAddressWhileItIsMapped) {
    auto* resource = static_cast<cudaGraphicsResource_t>(mlc_sim_graphics_resource(1000));
    void* pointer = nullptr;
    size_t size = 0;
    ASSERT_EQ(cudaGraphicsMapResources(1, &resource), cudaSuccess);
    ASSERT_EQ(cudaGraphicsResourceGetMappedPointer(&pointer, &size, resource), cudaSuccess);
    EXPECT_EQ(size, 1000U);
    EXPECT_EQ(type_of(pointer), cudaMemoryTypeDevice);
    EXPECT_EQ(cudaGraphicsUnmapResources(1, &resource), cudaSuccess);
    EXPECT_EQ(type_of(pointer), cudaMemoryTypeUnregistered);
}

TEST_F(Simulation, MapsExternalMemoryAtItsOffset) {
    constexpr int kPayload = 42;
    constexpr size_t kOffset = 4096;
    cudaExternalMemoryHandleDesc whole{};
    whole.type = cudaExternalMemoryHandleTypeOpaqueFd;
    whole.handle.fd = memfd_create("external", 0);
    whole.size = kOffset + pwrite(whole.handle.fd, &kPayload, sizeof kPayload, kOffset);
    const cudaExternalMemoryBufferDesc part{kOffset, sizeof kPayload, 0, {}};
    cudaExternalMemory_t memory = nullptr;
    void* pointer = nullptr;
    ASSERT_EQ(cudaImportExternalMemory(&memory, &whole), cudaSuccess);
    ASSERT_EQ(cudaExternalMemoryGetMappedBuffer(&pointer, memory, &part), cudaSuccess);
    EXPECT_EQ(read_int(pointer), kPayload);
    EXPECT_EQ(cudaDestroyExternalMemory(memory), cudaSuccess);
}

TEST_F(Simulation, HandsOutItsExportedEntriesWithTheRealPrologue) {
    EXPECT_EQ(entry("cuMemAlloc", 3000), dlsym(RTLD_DEFAULT, "cuMemAlloc"));
    EXPECT_EQ(entry("cuMemAlloc", 12000), dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
    EXPECT_EQ(entry("cuMemFreeAsync", 12000, 2), dlsym(RTLD_DEFAULT, "cuMemFreeAsync_ptsz"));
    EXPECT_EQ(entry("cuMemFreeAsync", 11000), nullptr);
#ifdef __x86_64__
    const auto* code = static_cast<const char*>(entry("cuMemAlloc", 12000));
    ASSERT_NE(code, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(code) % 16, 0U);
    EXPECT_EQ(std::memcmp(code, "\x55\x48\x89\xe5\x41\x54\x48\x83\xec\x08\x81\x3d", 12), 0);
    EXPECT_EQ(std::memcmp(code + 16, "\x00\xba\x1c\x32\x0f\x84", 6), 0);
#endif
}

TEST_F(Simulation, OffersOnlyWhatItsVersionHas) {
    const char* selected = getenv("MLC_SIM_VERSION");
    int version = 0;
    ASSERT_EQ(cuDriverGetVersion(&version), 0);
    EXPECT_EQ(version, selected ? std::stoi(selected) : 13000);

    EXPECT_EQ(entry("cuCtxRecordEvent", 13000) != nullptr, version >= 12050);
    EXPECT_EQ(dlsym(RTLD_DEFAULT, "cuCtxRecordEvent") != nullptr, version >= 12050);

    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.usage = cudaMemPoolCreateUsageHwDecompress;
    cudaMemPool_t pool = nullptr;
    EXPECT_EQ(cudaMemPoolCreate(&pool, &properties) == cudaSuccess, version >= 12080);
}

// Not in the fixture: the handler must be older than cuInit.
TEST(SimulationAtExit, RefusesCallsFromOlderExitHandlers) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto run = [] {
        if (atexit([] { _exit(cuMemFree_v2(nullptr)); }) == 0) exit(cudaFree(nullptr));
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(4), "");
}

}  // namespace
