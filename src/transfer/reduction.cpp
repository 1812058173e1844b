#include "transfer/reduction.hpp"

#include <cfenv>

#include "base/clock.hpp"
#include "base/function_ref.hpp"
#include "base/hash.hpp"
#include "transfer/gpu_state.hpp"

namespace mlc::transfer {
namespace {

using kernel::Reduction, kernel::Widest;
using Progress = Lane::Progress;

void cut_into_chunks(Reduction& job, unsigned most) {
    const std::uint64_t groups = std::clamp(most, 1U, kernel::kMostChunks);
    job.chunk = align_up((job.size + groups - 1) / groups, kernel::kThreads * sizeof(Widest));
    job.header.groups = (job.size + job.chunk - 1) / job.chunk;
}

Progress launch(Gpu& gpu, Reduction& job) {
    const InContext scope(gpu);
    if (!scope) return Progress::kFailed;
    return gpu.has_kernels() ? gpu.lane_of_thread().reduce(gpu, job) : Progress::kRevoked;
}

Staging host_memory(Gpu& gpu, std::size_t size) {
    Staging pinned = Staging::take(&gpu, Place::kPinned, size);
    return pinned ? std::move(pinned) : Staging::take(nullptr, Place::kPageable, size);
}

// Visits the runs of chunks whose thread blocks did not come as far as `mark`. The others must not
// be done again, since a target may have replaced what they read.
bool for_each_undone(Gpu& gpu, const Reduction& job, std::uint64_t mark,
                     FunctionRef<bool(Range)> visit) {
    const Staging copy = host_memory(gpu, kernel::kProgressBytes);
    if (!copy || !copy_run(gpu, Direction::kPack, Range::at(job.progress, kernel::kProgressBytes),
                           copy.address(), copy.place())) {
        return false;
    }
    const auto* const words = static_cast<const std::uint64_t*>(pointer_to(copy.address()));
    const auto is_done = [&](unsigned group) {
        return words[group] == mark || words[group] == job.token + 1;
    };
    for (unsigned first = 0, past = 0; first < job.header.groups; first = past + 1) {
        for (past = first; past < job.header.groups && !is_done(past);) ++past;
        if (past != first && !visit({first * job.chunk, std::min(past * job.chunk, job.size)}))
            return false;
    }
    return true;
}

// The program may trap, round or flush otherwise than the GPU does.
class DefaultFloatingPoint {
  public:
    DefaultFloatingPoint() {
        std::fegetenv(&programs_);
        std::fesetenv(FE_DFL_ENV);
    }
    ~DefaultFloatingPoint() { std::fesetenv(&programs_); }
    DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
    DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;

  private:
    std::fenv_t programs_{};
};

bool reduce_on_cpu(Gpu& gpu, const Reduction& job, Range bytes) {
    const DefaultFloatingPoint as_on_gpu;
    const std::uint64_t step =
        align_up(std::min<std::uint64_t>(bytes.length(), 1 << 20), sizeof(Widest));
    const Staging room = host_memory(gpu, 2 * step);
    if (!room) return false;
    auto* const results = static_cast<Widest*>(pointer_to(room.address()));
    Widest* const operands = results + step / sizeof(Widest);
    for (std::uint64_t at = bytes.begin; at < bytes.end; at += step) {
        const std::uint64_t length = std::min(step, bytes.end - at);
        const auto copy = [&](Direction direction, Address buffer, const Widest* host) {
            return copy_run(gpu, direction, Range::at(buffer + at, length), address_of(host),
                            room.place());
        };
        if (!copy(Direction::kPack, job.sources[0], results)) return false;
        for (unsigned index = 1; index < job.source_count; ++index) {
            if (!copy(Direction::kPack, job.sources[index], operands)) return false;
            for (std::uint64_t unit = 0; unit * sizeof(Widest) < length; ++unit) {
                results[unit] = combine(job.arithmetic, results[unit], operands[unit]);
            }
        }
        for (unsigned index = 0; index < job.target_count; ++index) {
            if (!copy(Direction::kUnpack, job.targets[index], results)) return false;
        }
    }
    return true;
}

}  // namespace

std::uint64_t new_token() {
    static constinit std::atomic<std::uint64_t> last{0};
    return last += nanoseconds_now() * kGoldenRatio;
}

bool reduce(Gpu& gpu, Reduction job) {
    if (job.begin >= job.end) return true;
    for (std::uint64_t& source : job.sources) source += job.begin;
    for (std::uint64_t& target : job.targets) target += job.begin;
    job.size = job.end -= std::exchange(job.begin, 0);
    job.input = job.awaited = 0;
    job.token += kTokenStep / 2;
    cut_into_chunks(job, kernel::kMostChunks);
    const Progress progress = launch(gpu, job);
    if (progress != Progress::kRevoked) return progress == Progress::kDone;
    return for_each_undone(gpu, job, job.token + 1,
                           [&](Range bytes) { return reduce_on_cpu(gpu, job, bytes); });
}

Attempt reduce_while_staging(Gpu& gpu, Reduction job, unsigned groups) {
    if (job.input == 0 && job.begin >= job.end) return Attempt::kReduced;
    cut_into_chunks(job, groups);
    const Progress progress = launch(gpu, job);
    if (progress != Progress::kRevoked)
        return progress == Progress::kDone ? Attempt::kReduced : Attempt::kFailed;
    const auto stage = [&](Range bytes) {
        return copy_run(gpu, Direction::kPack, Range::at(job.input + bytes.begin, bytes.length()),
                        job.progress + kernel::kProgressBytes + bytes.begin, Place::kDevice);
    };
    return job.input == 0 || for_each_undone(gpu, job, job.token, stage) ? Attempt::kStaged
                                                                         : Attempt::kFailed;
}

}  // namespace mlc::transfer
