// What the tests of pools and markers share. They run on the simulated driver and on a real one.
#pragma once

#include <cstdint>
#include <vector>

#include "api/fixture.hpp"

// Statuses are compared by name, so that a failure reads well.
#define EXPECT_STATUS(call, status) EXPECT_STREQ(mlc_status_string(call), mlc_status_string(status))
#define EXPECT_OK(call) EXPECT_STATUS(call, MLC_OK)

namespace mlc::test {

using tools::Context, tools::Handle, tools::Result, tools::Stream;

constexpr std::size_t kMiB = std::size_t{1} << 20;

// A driver function that tools::Driver lacks, with the parameters that it is given.
template <class... Arguments>
Result try_driver(const char* name, Arguments... arguments) {
    static void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
    return tools::Entry<Arguments...>{
        name, reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name))}
        .attempt(arguments...);
}

template <class... Arguments>
void drive(const char* name, Arguments... arguments) {
    tools::require(name, try_driver(name, arguments...));
}

class Pools : public Api {
  protected:
    ~Pools() override {
        cuda.cuCtxSetCurrent.attempt(primary);
        cuda.cuCtxSynchronize.attempt();
        for (const mlc_pool_t pool : pools_) mlc_pool_destroy(pool);
    }

    mlc_pool_t make_pool(const std::function<void(mlc_pool_attr_t&)>& set = nullptr) {
        auto attr = sized<mlc_pool_attr_t>();
        if (set) set(attr);
        EXPECT_OK(mlc_pool_create(&attr, &pools_.emplace_back()));
        return pools_.back();
    }
    mlc_pool_t make_pool(mlc_backing_t backing, std::size_t limit = 0) {
        return make_pool([&](mlc_pool_attr_t& attr) {
            attr.backing = backing;
            attr.limit = limit;
        });
    }

    // It is not ordered with any other, and lasts as long as its context.
    Stream make_stream(unsigned flags = tools::kStreamNonBlocking) const {
        Stream stream = nullptr;
        cuda.cuStreamCreate(&stream, flags);
        return stream;
    }

    static void* take(mlc_pool_t pool, std::size_t size, Stream stream = nullptr) {
        void* block = nullptr;
        EXPECT_OK(mlc_pool_alloc(pool, size, stream, &block)) << size << " bytes";
        return block;
    }

    static mlc_pool_info_t about(mlc_pool_t pool) {
        auto info = sized<mlc_pool_info_t>();
        EXPECT_OK(mlc_pool_get(pool, &info));
        return info;
    }

    static Context current_context() {
        Context context = nullptr;
        drive("cuCtxGetCurrent", &context);
        return context;
    }

    static void write(void* word, std::uint32_t value, Stream stream) {
        drive("cuMemsetD32Async", word, value, std::size_t{1}, stream);
    }

    // Waits for that stream alone.
    static std::uint32_t read(void* word, Stream stream) {
        std::uint32_t value = 0;
        drive("cuMemcpyDtoHAsync_v2", &value, word, sizeof value, stream);
        drive("cuStreamSynchronize", stream);
        return value;
    }

  private:
    std::vector<mlc_pool_t> pools_;
};

using PoolsSim = Pools;

}  // namespace mlc::test
