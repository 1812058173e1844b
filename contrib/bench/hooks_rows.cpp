#include "hooks_rows.hpp"

#include <atomic>
#include <latch>
#include <thread>

#include "memlocus.h"
#include "support/gpu.hpp"

namespace mlc::bench {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr std::size_t kLiveSize = 512;
constexpr unsigned kNonBlocking = 1;

constexpr char kProgram[] = R"(.version 6.3
.target sm_50
.address_size 64
.visible .global .align 8 .b8 variable[1024];
)";

// Calls `operation` with a running count until the time is up. The clock is read once in `batch`.
template <typename Body>
std::size_t repeat_until(Clock::time_point end, std::size_t batch, const Body& operation) {
    std::size_t count = 0;
    do {
        for (const std::size_t next = count + batch; count < next; ++count) operation(count);
    } while (Clock::now() < end);
    return count;
}

double nanoseconds_each(Clock::duration elapsed, std::size_t count) {
    return std::chrono::duration<double, std::nano>(elapsed).count() / static_cast<double>(count);
}

template <typename Body>
double time_alone(milliseconds duration, const Body& operation) {
    const auto start = Clock::now();
    const std::size_t count = repeat_until(start + duration, 1, operation);
    return nanoseconds_each(Clock::now() - start, count);
}

// Each thread runs `body`, which sets itself up and hands its operation to the function that it is
// given. Only what happens in that function is timed.
template <typename Body>
double time_threads(unsigned count, milliseconds duration, std::size_t batch, const Body& body) {
    std::latch ready(count);
    std::latch go(1);
    std::latch done(count);
    Clock::time_point start;
    std::atomic<std::size_t> total = 0;
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (unsigned i = 0; i < count; ++i) {
        threads.emplace_back([&] {
            body([&](const auto& operation) {
                operation(0);
                ready.count_down();
                go.wait();
                total += repeat_until(start + duration, batch, operation);
                done.arrive_and_wait();
            });
        });
    }
    ready.wait();
    start = Clock::now();
    go.count_down();
    done.wait();
    return nanoseconds_each(Clock::now() - start, total);
}

double time_retain(const Driver& cuda, milliseconds duration) {
    return time_alone(duration, [&](std::size_t) {
        Handle context = nullptr;
        cuda.retain_primary(&context, 0);
        cuda.release_primary(0);
    });
}

// The other thread stops by itself as well, in case a release cannot finish while it runs.
double time_retain_beside_frees(const Driver& cuda, milliseconds duration) {
    std::latch started(1);
    const std::jthread other([&](const std::stop_token& stop) {
        const auto allocate_and_free = [&] {
            void* buffer = nullptr;
            cuda.allocate(&buffer, std::size_t{64} << 20);
            cuda.free(buffer);
        };
        cuda.enter();
        allocate_and_free();
        started.count_down();
        const auto end = Clock::now() + duration + milliseconds(500);
        while (!stop.stop_requested() && Clock::now() < end) allocate_and_free();
    });
    started.wait();
    return time_retain(cuda, duration);
}

std::size_t pair_size(std::size_t count) { return kPairSizes[count % kPairSizes.size()]; }

// In both, one buffer stays live, so that the driver keeps the memory that the others come from.
double time_plain_pairs(const Driver& cuda, unsigned threads, milliseconds duration) {
    return time_threads(threads, duration, kPairSizes.size(), [&](const auto& repeat) {
        cuda.enter();
        void* kept = nullptr;
        cuda.allocate(&kept, kLiveSize);
        repeat([&](std::size_t count) {
            void* buffer = nullptr;
            cuda.allocate(&buffer, pair_size(count));
            cuda.free(buffer);
        });
        cuda.free(kept);
    });
}

double time_async_pairs(const Driver& cuda, unsigned threads, milliseconds duration) {
    return time_threads(threads, duration, 4 * kPairSizes.size(), [&](const auto& repeat) {
        cuda.enter();
        Handle stream = nullptr;
        void* kept = nullptr;
        cuda.create_stream(&stream, kNonBlocking);
        cuda.allocate_async(&kept, kLiveSize, stream);
        repeat([&](std::size_t count) {
            void* buffer = nullptr;
            cuda.allocate_async(&buffer, pair_size(count), stream);
            cuda.free_async(buffer, stream);
        });
        cuda.free_async(kept, stream);
        cuda.destroy_stream(stream);
    });
}

double time_host_lookups(unsigned threads, milliseconds duration) {
    static const char kHostMemory[4096] = {};
    return threads * time_threads(threads, duration, sizeof kHostMemory, [](const auto& repeat) {
               repeat([](std::size_t count) {
                   const char* pointer = &kHostMemory[count % sizeof kHostMemory];
                   require(mlc_kind(pointer) == MLC_KIND_HOST, "host memory reads as another kind");
               });
           });
}

}  // namespace

std::vector<Row> all_rows() {
    std::vector<Row> rows;
    const auto on_threads = [&](const std::string& name, Operation operation, unsigned threads) {
        rows.push_back(
            {name + "/threads:" + std::to_string(threads), operation, false, 0, threads});
    };
    const auto among = [&](const std::string& label, bool pooled, std::size_t live) {
        rows.push_back({"module/" + label, Operation::kModule, pooled, live});
        rows.push_back({"pool/" + label, Operation::kPool, pooled, live});
        rows.push_back({"retain/" + label, Operation::kRetain, pooled, live});
        rows.push_back({"retain-busy/" + label, Operation::kRetainBusy, pooled, live});
    };
    for (const unsigned threads : {1, 8}) on_threads("no-driver", Operation::kLookup, threads);
    for (const unsigned threads : {1, 8}) on_threads("alloc", Operation::kAlloc, threads);
    for (const unsigned threads : {1, 8, 64}) on_threads("async", Operation::kAsync, threads);
    among("0", false, 0);
    among("plain:7500", false, 7500);
    among("plain:100000", false, 100'000);
    rows.push_back({"context/plain:100000", Operation::kContext, false, 100'000});
    among("pooled:7500", true, 7500);
    among("pooled:100000", true, 100'000);
    return rows;
}

Workload::Workload(Contender contender, std::size_t scale) : contender_(contender), scale_(scale) {
    if (contender == Contender::kHooked) attach_memlocus();
    if (contender != Contender::kNoDriver) cuda_.emplace();
}

void Workload::grow_to(const Row& row) {
    for (; cuda_ && live_ < row.live / scale_; ++live_) {
        void* buffer = nullptr;
        if (row.pooled) {
            cuda_->allocate_async(&buffer, kLiveSize, nullptr);
        } else {
            cuda_->allocate(&buffer, kLiveSize);
        }
        if (contender_ != Contender::kHooked) continue;
        mlc_info_t info{.struct_size = sizeof info};
        require(mlc_query(buffer, kLiveSize, &info) == MLC_OK && info.kind == MLC_KIND_DEVICE,
                "a live buffer is not device memory");
    }
}

// Compiled once, or the compiler's time would hide the hook's. The simulated driver takes the text.
const std::string& Workload::module_image() {
    if (!module_image_.empty()) return module_image_;
    if (!cuda_ || !cuda_->has("cuLinkCreate_v2")) return module_image_ = kProgram;
    constexpr int kPtx = 1;
    Handle link = nullptr;
    char* image = nullptr;
    std::size_t size = 0;
    cuda_->entry<unsigned, int*, void**, Handle*>("cuLinkCreate_v2")(0, nullptr, nullptr, &link);
    cuda_->entry<Handle, int, const char*, std::size_t, const char*, unsigned, int*, void**>(
        "cuLinkAddData_v2")(link, kPtx, kProgram, sizeof kProgram, "bench", 0, nullptr, nullptr);
    cuda_->entry<Handle, char**, std::size_t*>("cuLinkComplete")(link, &image, &size);
    module_image_.assign(image, size);
    cuda_->entry<Handle>("cuLinkDestroy")(link);
    return module_image_;
}

double Workload::burst(const Row& row, milliseconds duration) {
    if (!cuda_ || row.operation == Operation::kLookup) {
        return time_host_lookups(row.threads, duration);
    }
    const Driver& cuda = *cuda_;
    grow_to(row);
    Handle handle = nullptr;
    switch (row.operation) {
        case Operation::kModule:
            return time_alone(duration, [&, image = module_image().c_str()](std::size_t) {
                cuda.load_module(&handle, image);
                cuda.unload_module(handle);
            });
        case Operation::kPool:
            return time_alone(duration, [&, properties = Driver::PoolProperties()](std::size_t) {
                cuda.create_pool(&handle, &properties);
                cuda.destroy_pool(handle);
            });
        case Operation::kContext:
            return time_alone(duration, [&](std::size_t) {
                cuda.create_context(&handle, 0, 0);
                cuda.destroy_context(handle);
            });
        case Operation::kRetain: return time_retain(cuda, duration);
        case Operation::kRetainBusy: return time_retain_beside_frees(cuda, duration);
        case Operation::kAlloc: return time_plain_pairs(cuda, row.threads, duration);
        default: return time_async_pairs(cuda, row.threads, duration);
    }
}

}  // namespace mlc::bench
