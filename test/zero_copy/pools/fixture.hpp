// CUDA's pools as a program sees them. The suite runs these tests with and without zero-copy.
#pragma once

#include <cstdlib>

#include "base/range.hpp"
#include "stream/gate.hpp"

namespace mlc::test {

using tools::kInvalidValue, tools::kOutOfMemory, tools::kSuccess, tools::PoolAttribute;

constexpr std::size_t kMiB = std::size_t{1} << 20;

inline bool is_zero_copy() { return std::getenv("MEMLOCUS_ZERO_COPY") != nullptr; }

// What may stay reserved above the release threshold.
inline std::size_t warm_reserve() { return is_zero_copy() ? 18 * kMiB : 0; }

class CudaPools : public Streams {
  protected:
    CudaPools() { drive("cuDeviceGetDefaultMemPool", &default_pool, 0); }
    ~CudaPools() override {
        for (const Handle made : made_) cuda.cuMemPoolDestroy.attempt(made);
        cuda.cuCtxSynchronize.attempt();
        cuda.cuMemPoolTrimTo.attempt(default_pool, 0);
    }

    Handle make_pool(const tools::PoolProperties& properties = {}) {
        Handle made = nullptr;
        cuda.cuMemPoolCreate(&made, &properties);
        return made_.emplace_back(made);
    }
    void destroy(Handle made) {
        std::erase(made_, made);
        cuda.cuMemPoolDestroy(made);
    }

    DevicePointer take(Handle from, std::size_t size, Stream on) const {
        DevicePointer block = 0;
        cuda.cuMemAllocFromPoolAsync(&block, size, from, on);
        return block;
    }
    DevicePointer take(std::size_t size) const { return take(pool, size, stream); }
    Result try_take(Handle from, std::size_t size) const {
        DevicePointer block = 0;
        const Result result = cuda.cuMemAllocFromPoolAsync.attempt(&block, size, from, stream);
        if (result == kSuccess) give(block);
        return result;
    }
    void give(DevicePointer block) const { cuda.cuMemFreeAsync(block, stream); }

    std::uint64_t get(Handle of, PoolAttribute attribute) const {
        std::uint64_t value = 0;
        cuda.cuMemPoolGetAttribute(of, attribute, &value);
        return value;
    }
    Result set(PoolAttribute attribute, std::uint64_t value) const {
        return cuda.cuMemPoolSetAttribute.attempt(pool, attribute, &value);
    }
    std::uint64_t used() const { return get(pool, PoolAttribute::kUsed); }
    std::uint64_t reserved() const { return get(pool, PoolAttribute::kReserved); }
    void keep_everything() const { EXPECT_EQ(set(PoolAttribute::kReleaseThreshold, ~0ULL), 0); }

    static std::uint64_t attribute_of(DevicePointer address, tools::PointerAttribute attribute) {
        std::uint64_t value = 0;
        drive("cuPointerGetAttribute", &value, attribute, address);
        return value;
    }
    static Handle pool_of(DevicePointer address) {
        return as_pointer(attribute_of(address, tools::PointerAttribute::kMemoryPool));
    }
    static bool offers_legacy_ipc(DevicePointer address) {
        return attribute_of(address, tools::PointerAttribute::kIsLegacyIpcCapable) != 0;
    }
    static std::size_t free_memory() {
        std::size_t available = 0, total = 0;
        drive("cuMemGetInfo_v2", &available, &total);
        return available;
    }

  private:
    std::vector<Handle> made_;

  protected:
    Handle default_pool = nullptr;
    const Handle pool = make_pool();
    Stream stream = make_stream();
};

}  // namespace mlc::test
