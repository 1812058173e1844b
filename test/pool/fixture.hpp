// What the tests of pools share.
#pragma once

#include <chrono>
#include <thread>
#include <vector>

#include "stream/fixture.hpp"

namespace mlc::test {

constexpr std::size_t kMiB = std::size_t{1} << 20;

class Pools : public Streams {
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

    // The driver lets go of a graph's blocks on a thread of its own.
    static bool comes_to_have_no_blocks(mlc_pool_t pool) {
        for (int tries = 0; about(pool).blocks != 0 && tries < 2000; ++tries) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        return about(pool).blocks == 0;
    }

  private:
    std::vector<mlc_pool_t> pools_;
};

using PoolsSim = Pools;

}  // namespace mlc::test
