#pragma once

#include "stream/gate.hpp"

namespace mlc::test {

// A kernel that fills the GPU until this is destroyed.
class FullGpu {
  public:
    explicit FullGpu(Stream stream) : stream_(stream) {
        drive("cuMemHostAlloc", &word_, sizeof *word_, 0U);
        *word_ = 0;
        if (SIM(calls) != nullptr) {
            SIM(fill_gpu)(stream, word_);
            return;
        }
        Handle module = nullptr, function = nullptr;
        int multiprocessors = 0, threads = 0;
        drive("cuModuleLoadData", &module, +kSpin);
        drive("cuModuleGetFunction", &function, module, +"spin");
        drive("cuDeviceGetAttribute", &multiprocessors, 16, 0);
        drive("cuDeviceGetAttribute", &threads, /*on each*/ 39, 0);
        void* arguments[] = {&word_};
        drive("cuLaunchKernel", function, multiprocessors * threads / 512, 1, 1, 512, 1, 1, 0,
              stream, +arguments, Handle{});
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    ~FullGpu() {
        EXPECT_EQ(try_driver("cuStreamQuery", stream_), cuda::kNotReady) << "it was waited for";
        __atomic_store_n(word_, 1, __ATOMIC_RELEASE);
        drive("cuCtxSynchronize");
    }

  private:
    Stream stream_;
    std::uint32_t* word_ = nullptr;
};

}  // namespace mlc::test
