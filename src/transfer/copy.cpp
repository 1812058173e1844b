// Chooses each piece's mechanism: a kernel, the copy engines, or steps through host memory.
#include "transfer/copy.hpp"

#include <cstring>

#include "transfer/engines.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/turns.hpp"

namespace mlc::transfer {
namespace {

using Progress = Lane::Progress;

// Where memory lies, as one GPU's kernels see it. They reach the first three. The driver
// copies managed memory by a kernel of its own, so that is not for the copy engines.
enum class Reach : std::uint8_t { kDevice, kManaged, kPinned, kElsewhere };

Reach reach_of(const Gpu& gpu, Address address) {
    if (gpu.device_arena.holds(address)) return Reach::kDevice;
    const mlc_info_t info = describe(address);
    if (info.kind == MLC_KIND_MANAGED) return Reach::kManaged;
    const bool is_ours =
        info.context != nullptr ? info.context == gpu.context : info.device == gpu.device;
    return info.kind == MLC_KIND_DEVICE && is_ours ? Reach::kDevice : Reach::kElsewhere;
}

Reach spread_reach(const Gpu& gpu, const Piece& piece) {
    return piece.is_scattered ? Reach::kElsewhere
                              : reach_of(gpu, piece.layout->span(piece.base).begin);
}

Reach packed_reach(const Gpu& gpu, const Piece& piece) {
    if (piece.place == Place::kDevice) return reach_of(gpu, piece.packed);
    return piece.place == Place::kPinned ? Reach::kPinned : Reach::kElsewhere;
}

// Whether the copy engines are quicker than a kernel, for one of so many pieces.
bool suits_engines(const Part& part, std::size_t pieces) {
    constexpr std::uint64_t kRowsInTurn = 48'000;  // that they copy while a kernel awaits its turn
    constexpr std::uint64_t kRowsPerCall = 1'000;
    if (!takes_turns()) return part.layout.is_contiguous() && pieces <= 2;
    const std::uint64_t budget = kRowsInTurn / std::max<std::size_t>(pieces, 2);
    std::uint64_t cost = 0;
    return for_each_rows(part, [&](const Rows& rows) {
        cost += kRowsPerCall + rows.count;
        return cost <= budget;
    });
}

bool queue_on_engines(Lane& lane, Direction direction, const Part& part) {
    Engines engines(lane);
    return for_each_rows(part, [&](const Rows& rows) {
        return rows.count == 1 ? engines.copy(direction, rows.spread, rows.packed, rows.width)
                               : engines.copy(direction, rows);
    });
}

Progress launch_and_wait(Gpu& gpu, Lane& lane, Direction direction, const Part& part,
                         bool writes_beyond_gpu) {
    Launches launches;
    Lane::Launcher(gpu, lane, direction, launches).add(part, writes_beyond_gpu);
    return lane.wait(gpu, launches);
}

// Between memory of this reach and pinned memory. It waits.
bool copy_with_pinned(Gpu& gpu, Lane& lane, Direction direction, Reach reach, Part part) {
    part.is_managed = reach == Reach::kManaged;
    const bool engines_can = reach == Reach::kDevice;
    if (reach != Reach::kElsewhere && gpu.is_loaded.load() &&
        !(engines_can && suits_engines(part, 1))) {
        const Progress progress = launch_and_wait(gpu, lane, direction, part, true);
        if (progress != Progress::kRevoked) return progress == Progress::kDone;
    }
    if (!engines_can) return copy_run_by_run(direction, part);
    const bool is_queued = queue_on_engines(lane, direction, part);
    return Engines(lane).wait() && is_queued;
}

// Serves any piece, a step at a time, and waits.
bool copy_through_host(Gpu& gpu, Lane& lane, Direction direction, const Piece& piece) {
    const Reach spread = spread_reach(gpu, piece);
    const Part whole{piece.base, *piece.layout, 0, piece.length, piece.packed, true};
    if (piece.place == Place::kPinned ||
        (piece.place == Place::kPageable && piece.layout->is_contiguous() &&
         spread != Reach::kManaged)) {
        return copy_run_by_run(direction, whole);
    }
    const std::uint64_t step = std::min<std::uint64_t>(piece.length, 4 << 20);
    Staging bounce = Staging::take(&gpu, Place::kPinned, step);
    if (!bounce && piece.place == Place::kPageable) return copy_run_by_run(direction, whole);
    if (!bounce) bounce = Staging::take(nullptr, Place::kPageable, step);
    if (!bounce) return false;

    const layout::Layout run = layout::Layout::run(piece.length);
    const Reach packed = packed_reach(gpu, piece);
    for (std::uint64_t at = 0; at < piece.length; at += step) {
        for (const Direction way : {Direction::kPack, Direction::kUnpack}) {
            const bool is_spread = way == direction;
            const Part part{is_spread ? piece.base : piece.packed,
                            is_spread ? *piece.layout : run,
                            at,
                            std::min(step, piece.length - at),
                            bounce.address(),
                            true};
            const bool is_done =
                bounce.place() == Place::kPinned
                    ? copy_with_pinned(gpu, lane, way, is_spread ? spread : packed, part)
                    : copy_run_by_run(way, part);
            if (!is_done) return false;
        }
    }
    return true;
}

}  // namespace

bool copy_alike(Gpu& gpu, const layout::Layout& layout, Address base, std::int64_t distance) {
    const InContext scope(gpu);
    const Address source = layout.span(base).begin;
    const Reach target = reach_of(gpu, source + distance);
    const Reach origin = reach_of(gpu, source);
    const Part part{base,
                    layout,
                    0,
                    layout.size(),
                    static_cast<Address>(distance),
                    false,
                    true,
                    origin == Reach::kManaged || target == Reach::kManaged};
    return scope && gpu.is_loaded.load() && target != Reach::kElsewhere &&
           origin != Reach::kElsewhere &&
           launch_and_wait(gpu, gpu.lane_of_thread(), Direction::kPack, part,
                           target != Reach::kDevice) == Progress::kDone;
}

bool copy_without_turn(Gpu& gpu, Direction direction, const Piece& piece) {
    const InContext scope(gpu);
    if (!scope) return false;
    const Staging bounce = Staging::take(&gpu, Place::kPinned, piece.length);
    if (!bounce || spread_reach(gpu, piece) != Reach::kDevice)
        return copy_and_wait(gpu, direction, {&piece, 1});
    const bool packs = direction == Direction::kPack;
    Engines engines(gpu.lane_of_thread());
    const bool is_queued = engines.copy(Direction::kPack, packs ? piece.base : piece.packed,
                                        bounce.address(), piece.length) &&
                           engines.copy(Direction::kUnpack, packs ? piece.packed : piece.base,
                                        bounce.address(), piece.length);
    return engines.wait() && is_queued;
}

Copy::~Copy() {
    if (state_ == State::kRunning) wait();
}

void Copy::start(Gpu& gpu, Direction direction, std::span<const Piece> pieces) {
    gpu_ = &gpu;
    lane_ = &gpu.lane_of_thread();
    direction_ = direction;
    pieces_ = pieces;
    state_ = State::kRunning;
    uses_engines_ = false;
    has_failed_ = false;
    submit(true);
}

// Moving a piece twice does no harm, so this may follow launches that were revoked.
void Copy::submit(bool may_launch) {
    launches_ = {};
    Gpu& gpu = *gpu_;
    const InContext scope(gpu);
    if (!scope) {
        state_ = State::kFailed;
        return;
    }
    std::optional<Lane::Launcher> launcher;
    for (const Piece& piece : pieces_) {
        if (piece.length == 0 || has_failed_) continue;
        const Reach spread = spread_reach(gpu, piece);
        const Reach packed = packed_reach(gpu, piece);
        const Part part{piece.base,
                        *piece.layout,
                        0,
                        piece.length,
                        piece.packed,
                        packed == Reach::kPinned,
                        false,
                        spread == Reach::kManaged || packed == Reach::kManaged};
        const bool is_on_gpu = spread != Reach::kElsewhere;
        const bool engines_can = spread == Reach::kDevice && packed == Reach::kPinned;
        const bool prefers_engines = engines_can && suits_engines(part, pieces_.size());
        if (may_launch && is_on_gpu && !prefers_engines && gpu.has_kernels(time_on_engines(part)) &&
            packed != Reach::kElsewhere) {
            if (!launcher) launcher.emplace(gpu, *lane_, direction_, launches_);
            const Reach written = direction_ == Direction::kPack ? packed : spread;
            if (launcher->add(part, written != Reach::kDevice)) continue;
        }
        if (engines_can) {
            uses_engines_ = true;
            has_failed_ = !queue_on_engines(*lane_, direction_, part);
        } else {
            launcher.reset();
            has_failed_ = !copy_through_host(gpu, *lane_, direction_, piece);
        }
    }
    launcher.reset();
    if (launches_.last == 0 && launches_.is_incomplete) submit(false);
}

Copy::State Copy::poll() {
    if (state_ == State::kRunning && launches_.last != 0) {
        const Progress progress = lane_->poll(*gpu_, launches_);
        if (progress == Progress::kRunning) return state_;
        launches_.last = 0;
        has_failed_ |= progress == Progress::kFailed;
        if (progress == Progress::kRevoked) submit(false);
    }
    if (state_ != State::kRunning) return state_;
    if (uses_engines_) {
        const InContext scope(*gpu_);
        const cuda::Result result = scope ? Engines(*lane_).query() : cuda::kInvalidContext;
        if (result == cuda::kNotReady) return state_;
        has_failed_ |= result != cuda::kSuccess;
    }
    return state_ = has_failed_ ? State::kFailed : State::kDone;
}

bool Copy::wait() {
    if (state_ == State::kRunning && uses_engines_) {
        const InContext scope(*gpu_);
        has_failed_ |= !scope || !Engines(*lane_).wait();
        uses_engines_ = false;
    }
    while (poll() == State::kRunning) {
    }
    return state_ != State::kFailed;
}

}  // namespace mlc::transfer
