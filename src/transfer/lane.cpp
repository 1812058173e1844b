#include "transfer/lane.hpp"

#include "base/clock.hpp"
#include "base/log.hpp"
#include "transfer/engines.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/turns.hpp"

namespace mlc::transfer {
namespace {

using cuda::kNotReady, cuda::kSuccess, stream::calls;

// In nanoseconds. A launch is given about as long as the copy engines would take in its place.
constexpr std::int64_t kCheckInterval = 100'000;
std::int64_t least_patience() { return takes_turns() ? 1'000'000 : 300'000; }

// Work that would take so long without a kernel waits for room, even where none is expected.
constexpr std::int64_t kWorthWaiting = 2'000'000;

// The driver makes a launch wait once its queue is full.
constexpr std::uint64_t kMostQueued = 128;

cuda::Stream new_stream() {
    cuda::Stream stream = nullptr;
    const cuda::Result result =
        calls().create_priority_stream(&stream, cuda::kStreamNonBlocking, cuda::kHighestPriority);
    return result == kSuccess ? stream : nullptr;
}

}  // namespace

cuda::Stream Lane::engine_stream() {
    cuda::Stream known = engine_stream_.load();
    if (known != nullptr) return known;
    cuda::Stream created = new_stream();
    if (created == nullptr || engine_stream_.compare_exchange_strong(known, created))
        return created;
    calls().destroy_stream(created);
    return known;
}

bool Lane::write_ticket(std::size_t bytes) {
    pinned_->ticket = {.generation = generation_.load()};
    Engines engines(*this);
    return engines.upload_in_rows(ticket_, address_of(&pinned_->ticket), bytes) && engines.wait();
}

// Whether it takes launches.
bool Lane::open(Gpu& gpu) {
    if (kernel_stream_ == nullptr) {
        const std::size_t index = this - gpu.lanes.data();
        pinned_ = &gpu.pinned_words[index];
        *pinned_ = {};
        ticket_ = gpu.tickets + index * kTicketSpacing;
        if (write_ticket(sizeof(kernel::Ticket))) kernel_stream_ = new_stream();
    }
    return kernel_stream_ != nullptr && !is_broken_;
}

bool Lane::expects_room() const {
    const std::uint64_t revoked = last_revoked_.load();
    return revoked == 0 || (ended() >= revoked && nanoseconds_now() >= pause_end_.load());
}

bool Lane::make_room(Gpu& gpu) {
    while (launched_ - ended() >= kMostQueued) {
        if (nanoseconds_now() > expected_ + least_patience()) {
            revoke(gpu);
            return false;
        }
        if (!gpu.is_alive()) return false;
    }
    return true;
}

// A thread block that has begun has its room, so this wait ends.
bool Lane::revoke(Gpu& gpu) {
    MLC_DEBUG_LOG("transfer: no room for a kernel on device %d; using the copy engines",
                  gpu.device);
    generation_.store(generation_.load() + 1);
    last_revoked_.store(launched_);

    // A GPU that is mostly busy would otherwise cost each copy its patience.
    constexpr std::int64_t kLongestPause = 50'000'000;
    const std::int64_t now = nanoseconds_now();
    const bool has_recurred = now < pause_end_.load() + pause_ + 4 * least_patience();
    pause_ = has_recurred ? std::min(4 * pause_, kLongestPause) : 4 * least_patience();
    pause_end_.store(now + pause_);

    Engines engines(*this);
    is_broken_ = !write_ticket(sizeof(kernel::Ticket::generation));
    while (!is_broken_) {
        is_broken_ = !engines.copy(Direction::kPack, ticket_, address_of(&pinned_->ticket),
                                   sizeof(kernel::Ticket)) ||
                     !engines.wait();
        if (!is_broken_ && pinned_->ticket.running == 0) return true;
    }
    calls().synchronize_stream(kernel_stream_);  // nothing else can keep them from writing later
    return false;
}

Lane::Progress Lane::poll(Gpu& gpu, Launches& launches) {
    if (!gpu.is_alive()) return Progress::kFailed;
    const bool has_ended = ended() >= launches.last;
    if (generation_.load() == launches.generation) {
        if (has_ended) return launches.is_incomplete ? Progress::kRevoked : Progress::kDone;
        const std::int64_t now = nanoseconds_now();
        if (now < launches.next_check) return Progress::kRunning;
        launches.next_check = now + kCheckInterval;
        const InContext scope(gpu);
        const cuda::Result state = scope ? calls().query_stream(kernel_stream_) : kNotReady;
        if (state != kSuccess && state != kNotReady) return Progress::kFailed;
        if (!scope || now < launches.deadline || ended() >= launches.last)
            return Progress::kRunning;
        const Lock lock(lock_);
        if (generation_.load() == launches.generation) revoke(gpu);
        return Progress::kRevoked;
    }
    const Lock lock(lock_);  // held by whoever is still revoking
    return Progress::kRevoked;
}

Lane::Progress Lane::wait(Gpu& gpu, Launches& launches) {
    Progress progress = launches.last != 0 ? Progress::kRunning : Progress::kRevoked;
    while (progress == Progress::kRunning) progress = poll(gpu, launches);
    return progress;
}

// The header begins the parameters.
bool Lane::launch(Gpu& gpu, cuda::Handle kernel, kernel::Header& header, std::int64_t duration,
                  std::int64_t patience, Launches& launches) {
    header.ticket = ticket_;
    header.flag = address_of(&pinned_->flag);
    header.sequence = launched_ + 1;
    header.generation = generation_.load();
    header.finished = groups_ + header.groups;
    void* parameters = &header;
    if (!make_room(gpu) ||
        calls().launch_kernel(kernel, header.groups, 1, 1, kernel::kThreads, 1, 1, 0,
                              kernel_stream_, &parameters, nullptr) != kSuccess) {
        launches.is_incomplete = true;
        return false;
    }
    const std::int64_t now = nanoseconds_now();
    expected_ = (ended() >= launched_ ? now : std::max(now, expected_)) + duration;
    groups_ = header.finished;
    launches.last = ++launched_;
    launches.next_check = now + kCheckInterval;
    launches.deadline =
        std::max(launches.deadline, expected_ + std::max(least_patience(), patience));
    return true;
}

Lane::Progress Lane::reduce(Gpu& gpu, kernel::Reduction& reduction) {
    Launches launches;
    const auto on_cpu = static_cast<std::int64_t>(reduction.size * reduction.source_count / 2);
    if (const Lock lock(lock_); open(gpu) && (expects_room() || on_cpu > kWorthWaiting)) {
        launches.generation = generation_.load();
        reduction.gave_up = address_of(&pinned_->gave_up);
        launch(gpu, gpu.kernels.back(), reduction.header, 0, on_cpu, launches);
    }
    const Progress progress = wait(gpu, launches);
    const bool gave_up = progress == Progress::kDone && reduction.awaited != 0 &&
                         __atomic_load_n(&pinned_->gave_up, __ATOMIC_ACQUIRE) >= launches.last;
    return gave_up ? Progress::kRevoked : progress;
}

Lane::Launcher::Launcher(Gpu& gpu, Lane& lane, Direction direction,
                         Launches& launches) MLC_UNANALYSED : gpu_(gpu),
                                                              lane_(lane),
                                                              direction_(direction),
                                                              launches_(launches) {
    lane.lock_.lock();
    if (launches.last == 0) launches.generation = lane.generation_.load();
    // Nobody would revoke a launch that follows revoked ones of the same copy.
    is_open_ = lane.open(gpu) && launches.generation == lane.generation_.load();
}

Lane::Launcher::~Launcher() MLC_UNANALYSED {
    launch();
    lane_.lock_.unlock();
}

bool Lane::Launcher::add(const Part& part, bool writes_beyond_gpu) {
    const std::int64_t on_engines = time_on_engines(part);
    if (on_engines < kWorthWaiting && !lane_.expects_room()) return false;
    if (!lane_.batch_.has_room_for(part)) launch();
    if (!is_open_ || !lane_.batch_.add(gpu_, lane_, part, writes_beyond_gpu)) return false;
    patience_ += on_engines;
    return true;
}

void Lane::Launcher::launch() {
    Batch& batch = lane_.batch_;
    if (batch.empty()) return;
    is_open_ = lane_.launch(gpu_, gpu_.kernels[batch.finish(direction_)], batch.header(),
                            batch.duration(), patience_, launches_);
    batch.clear();
}

}  // namespace mlc::transfer
