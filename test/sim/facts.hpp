// For the tests of what was measured on a real driver. They pass there and on the simulated one.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <future>

#include "control.h"
#include "driver/types.hpp"
#include "support/needs.hpp"

namespace mlc::sim {

// The arguments must have the widths that the entry takes.
template <class... Arguments>
Result call(const char* symbol, Arguments... arguments) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
    void* const entry = driver ? dlsym(driver, symbol) : nullptr;
    return entry ? reinterpret_cast<Result (*)(Arguments...)>(entry)(arguments...) : kNotFound;
}

#define EXPECT_CALL_OK(...) EXPECT_EQ(call(__VA_ARGS__), kSuccess)
#define SIM_COUNT(control) MLC_SIM_FIND(RTLD_DEFAULT, control)()

constexpr size_t kLarge = 64 * kMiB;
constexpr size_t kChunk = 2 * kMiB;
constexpr Location kFirstDevice{Location::kDevice, 0};
constexpr int kGlobalCapture = 0, kRelaxedCapture = 2;

inline Handle enter_context() {
    Handle context = nullptr;
    EXPECT_CALL_OK("cuInit", 0U);
    EXPECT_CALL_OK("cuDevicePrimaryCtxRetain", &context, 0);
    EXPECT_CALL_OK("cuCtxSetCurrent", context);
    return context;
}

inline Handle new_stream() {
    Handle stream = nullptr;
    EXPECT_CALL_OK("cuStreamCreate", &stream, 1U);  // non-blocking
    return stream;
}

inline Handle new_event() {
    Handle event = nullptr;
    EXPECT_CALL_OK("cuEventCreate", &event, 2U);  // without timing
    return event;
}

inline Address allocate(size_t size = kLarge) {
    Address address = 0;
    EXPECT_CALL_OK("cuMemAlloc_v2", &address, size);
    return address;
}

inline void write_word(Address address, unsigned word) {
    EXPECT_CALL_OK("cuMemcpyHtoD_v2", address, &word, sizeof word);
    EXPECT_CALL_OK("cuCtxSynchronize");
}

inline unsigned read_word(Address address) {
    unsigned word = 0;
    EXPECT_CALL_OK("cuMemcpyDtoH_v2", &word, address, sizeof word);
    return word;
}

inline Handle create_chunk(unsigned handle_types = kHandleTypeFd, size_t size = kChunk) {
    PhysicalProperties properties{};
    properties.type = AllocationType::kPinned;
    properties.handle_types = handle_types;
    properties.location = kFirstDevice;
    Handle chunk = nullptr;
    EXPECT_CALL_OK("cuMemCreate", &chunk, size, &properties, uint64_t{0});
    return chunk;
}

inline Address reserve(size_t size = kChunk) {
    Address address = 0;
    EXPECT_CALL_OK("cuMemAddressReserve", &address, size, size_t{0}, Address{0}, uint64_t{0});
    return address;
}

// Afterwards only the mapping holds the chunk.
inline Address map_chunk(Handle chunk, Address address, size_t size = kChunk) {
    const AccessDescription access{kFirstDevice, kAccessReadWrite};
    EXPECT_CALL_OK("cuMemMap", address, size, size_t{0}, chunk, uint64_t{0});
    EXPECT_CALL_OK("cuMemSetAccess", address, size, &access, size_t{1});
    EXPECT_CALL_OK("cuMemRelease", chunk);
    return address;
}

// Keeps a stream of the current context busy until it is released.
class LongKernel {
  public:
    LongKernel() {
        EXPECT_CALL_OK("cuMemAllocHost_v2", &word_, sizeof *word_);
        *word_ = 0;
        EXPECT_CALL_OK("cuStreamWaitValue32_v2", stream_, word_, 1U, 0U);
    }
    ~LongKernel() {
        release();
        EXPECT_CALL_OK("cuStreamSynchronize", stream_);
    }
    LongKernel(const LongKernel&) = delete;
    LongKernel& operator=(const LongKernel&) = delete;

    bool running() const { return call("cuStreamQuery", stream_) == kNotReady; }
    Handle stream() const { return stream_; }
    void release() { *word_ = 1; }

    // Runs `action` on another thread, and releases the kernel once it has had time to end early.
    template <class Action>
    void expect_to_hold_up(Action action) {
        auto done = std::async(std::launch::async, action);
        EXPECT_EQ(done.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
        release();
    }

  private:
    Handle stream_ = new_stream();
    std::atomic<unsigned>* word_ = nullptr;
};

class InContext : public testing::Test {
  protected:
    void SetUp() override { context_ = enter_context(); }

    Handle context_ = nullptr;
};

}  // namespace mlc::sim
