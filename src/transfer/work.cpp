#include "transfer/work.hpp"

#include <sched.h>

#include "base/clock.hpp"
#include "cuda/hooks/captures.hpp"
#include "stream/context_wait.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/streams.hpp"

namespace mlc::transfer {
namespace {

// A wait for the whole context would crash the driver beside a capture. Most captures end soon.
WorkEnd wait_for(Gpu& gpu, std::int64_t deadline, FunctionRef<void()> meanwhile) {
    constexpr std::int64_t kUsualCapture = 20'000'000;
    const std::int64_t start = nanoseconds_now();
    std::optional<stream::ContextWork> work;
    stream::DefaultStream::Point point;
    const auto has_finished = [&] {
        const InContext scope(gpu);
        if (!scope) return true;
        if (!stream::has_context_events()) return are_programs_streams_idle(gpu);
        if (!work || !*work) work.emplace();
        return *work && work->has_finished();
    };
    for (; !has_finished(); sched_yield()) {
        const std::int64_t now = nanoseconds_now();
        if (now > deadline) return WorkEnd::kTimedOut;
        if (!(work && *work) && now - start > kUsualCapture && cuda::is_any_capture_listed() &&
            has_default_stream_passed(gpu, point))
            return WorkEnd::kBesideCapture;
        meanwhile();
    }
    return WorkEnd::kFinished;
}

}  // namespace

WorkEnd wait_for_work(std::int64_t most_nanoseconds, FunctionRef<void()> meanwhile) {
    const std::int64_t deadline = nanoseconds_now() + most_nanoseconds;
    WorkEnd worst = WorkEnd::kFinished;
    gpu_of_thread();
    for (Gpu* gpu = first_gpu(); gpu != nullptr; gpu = gpu->next.load())
        worst = std::max(worst, wait_for(*gpu, deadline, meanwhile));
    return worst;
}

}  // namespace mlc::transfer
