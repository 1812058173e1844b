// Threads on every rank pass messages round a ring, each from and into buffers made just for it, so
// that addresses keep changing hands and kinds. Rank 0 prints "N messages intact".
#include <cstdio>
#include <cstdlib>
#include <future>
#include <random>

#include "adapter/mpi/jobs.hpp"
#include "tools/check/gpu.hpp"

namespace mlc::test {
namespace {

using namespace tools;

constexpr int kThreads = 3;
constexpr int kRounds = 30;
constexpr std::size_t kLengths[] = {8, 3000, 70'000, 300'000};

class Passing {
  public:
    enum class Source { kHeap, kPinned, kPlain, kPitched, kManaged, kPool, kCount };

    Passing(const Driver& cuda, std::mt19937& random, std::size_t length)
        : cuda_(cuda), source_(static_cast<Source>(random() % static_cast<int>(Source::kCount))) {
        void* host = nullptr;
        std::size_t pitch = 0;
        switch (source_) {
            case Source::kHeap: host = std::malloc(length); break;
            case Source::kPinned: cuda.cuMemAllocHost_v2(&host, length); break;
            case Source::kPlain: cuda.cuMemAlloc_v2(&base, length); break;
            case Source::kPitched: cuda.cuMemAllocPitch_v2(&base, &pitch, length, 1, 4); break;
            case Source::kManaged: cuda.cuMemAllocManaged(&base, length, kAttachGlobal); break;
            default: cuda.cuMemAllocAsync_ptsz(&base, length, nullptr); cuda.cuCtxSynchronize();
        }
        if (!on_gpu()) base = as_address(host);
    }
    ~Passing() {
        switch (source_) {
            case Source::kHeap: std::free(as_pointer(base)); break;
            case Source::kPinned: cuda_.cuMemFreeHost.attempt(as_pointer(base)); break;
            case Source::kPool: cuda_.cuMemFreeAsync_ptsz.attempt(base, nullptr); break;
            default: cuda_.cuMemFree_v2.attempt(base);
        }
    }
    Passing(const Passing&) = delete;
    Passing& operator=(const Passing&) = delete;

    bool on_gpu() const { return source_ > Source::kPinned; }

    DevicePointer base = 0;

  private:
    const Driver& cuda_;
    Source source_;
};

// Returns how many messages arrived intact.
int circulate(const Messenger& mpi, const Driver& cuda, int rank, int thread) {
    Context primary = nullptr;
    cuda.cuDevicePrimaryCtxRetain(&primary, 0);
    cuda.cuCtxSetCurrent(primary);
    std::mt19937 random(rank * kThreads + thread);
    const int sender = (rank + mpi.size() - 1) % mpi.size();
    int intact = 0;
    for (int round = 0; round < kRounds; ++round) {
        const std::size_t length = kLengths[(round + thread) % std::size(kLengths)];
        const auto payload_of = [&](int origin) {
            return make_payload(length, (round * kThreads + thread) * mpi.size() + origin);
        };
        const Passing out(cuda, random, length);
        const Passing in(cuda, random, length);
        write(cuda, out.base, payload_of(rank), out.on_gpu());
        mpi.shift(as_pointer(out.base), as_pointer(in.base), static_cast<int>(length), thread);
        intact += read(cuda, in.base, length, in.on_gpu()) == payload_of(sender);
    }
    return intact;
}

}  // namespace

void churn(const Messenger& mpi) {
    Gpu gpu(open_driver());
    gpu.enter();
    const int rank = mpi.start();
    std::future<int> threads[kThreads];
    for (int thread = 0; thread < kThreads; ++thread) {
        threads[thread] = std::async(std::launch::async, circulate, mpi, gpu.driver, rank, thread);
    }
    int intact = 0;
    for (std::future<int>& thread : threads) intact += thread.get();
    expect(mpi.on_all_ranks(intact == kThreads * kRounds), "every message arrives intact");
    if (rank == 0) std::printf("%d messages intact\n", intact * mpi.size());
    mpi.stop();
}

}  // namespace mlc::test
