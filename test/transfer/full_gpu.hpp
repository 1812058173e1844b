#pragma once

#include "stream/gate.hpp"

namespace mlc::test {

// A kernel that fills the GPU until this is destroyed.
class FullGpu {
  public:
    explicit FullGpu(Stream stream) : stream_(stream) {
        if (SIM(calls) != nullptr) {
            SIM(fill_gpu)(stream, &word_);
            return;
        }
        // If all its threads read host memory, each copy would take milliseconds.
        drive("cuMemAlloc_v2", &device_word_, sizeof word_);
        drive("cuStreamCreate", &opener_, tools::kStreamNonBlocking);
        upload_word();
        Handle module = nullptr, function = nullptr;
        int multiprocessors = 0, threads = 0;
        drive("cuModuleLoadData", &module, +kSpin);
        drive("cuModuleGetFunction", &function, module, +"spin");
        drive("cuDeviceGetAttribute", &multiprocessors, 16, 0);
        drive("cuDeviceGetAttribute", &threads, /*on each*/ 39, 0);
        void* arguments[] = {&device_word_};
        drive("cuLaunchKernel", function, multiprocessors * threads / 512, 1, 1, 512, 1, 1, 0,
              stream, +arguments, Handle{});
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    ~FullGpu() {
        EXPECT_EQ(try_driver("cuStreamQuery", stream_), cuda::kNotReady) << "it was waited for";
        __atomic_store_n(&word_, 1, __ATOMIC_RELEASE);
        if (device_word_ != 0) upload_word();
        drive("cuCtxSynchronize");
    }

  private:
    void upload_word() {
        drive("cuMemcpyAsync", device_word_, &word_, sizeof word_, opener_);
        drive("cuStreamSynchronize", opener_);
    }

    Stream stream_;
    Stream opener_ = nullptr;
    std::uint32_t word_ = 0;
    DevicePointer device_word_ = 0;
};

}  // namespace mlc::test
