#include "transfer/guards.hpp"

#include "base/clock.hpp"
#include "stream/capture.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/landing.hpp"
#include "transfer/streams.hpp"
#include "transfer/turns.hpp"

namespace mlc::transfer {
namespace {

using cuda::kSuccess, cuda::Result, cuda::Stream, stream::calls;

constinit Shared<bool> guards_all;
constinit Shared<Exemption> exemption;  // null except under UCX

bool is_on_gpu(const mlc_info_t& memory) {
    return memory.kind == MLC_KIND_DEVICE || memory.kind == MLC_KIND_MANAGED;
}

// UCX's pool is one allocation, and longer than a slab.
bool may_be_fragments(const mlc_info_t& memory) {
    return (memory.capabilities & MLC_CAP_LEGACY_IPC) != 0 && memory.length > kFullSlab;
}

// The buffer's GPU, if its copy with the other memory is one that we guard.
Gpu* guarded_gpu(const mlc_info_t& buffer, const mlc_info_t& other) {
    if (!is_on_gpu(buffer) || buffer.origin == MLC_ORIGIN_IPC_IMPORT ||
        other.device != buffer.device)
        return nullptr;
    const Exemption is_exempt = exemption.load();
    if (other.origin == MLC_ORIGIN_IPC_IMPORT) {
        if (Gpu* const gpu = gpu_with_slab_at(address_of(buffer.base))) return gpu;
        // A slab that had to be cut short does not show by its length.
        const bool may_be_slab =
            is_exempt != nullptr && other.length <= kFullSlab && !is_exempt(buffer);
        return guards_all.load() || may_be_slab || has_length_of_slab(other.length)
                   ? gpu_for(buffer)
                   : nullptr;
    }
    // Nothing shows where the fragment goes next. Waiting for each costs a turn, so where processes
    // take turns, that is spared if no kernel can be in the way.
    if (is_exempt == nullptr || (buffer.capabilities & MLC_CAP_LEGACY_IPC) != 0 ||
        !may_be_fragments(other))
        return nullptr;
    Gpu* const gpu = gpu_for(buffer);
    return gpu != nullptr && takes_turns() && are_programs_streams_idle(*gpu) ? nullptr : gpu;
}

// Whether a copy that is done now keeps its place in the stream.
bool is_next_in(Gpu& gpu, Stream stream) {
    constexpr std::int64_t kPatience =
        50'000'000;  // the event behind the last copy may need a turn
    const InContext scope(gpu);
    unsigned flags = 0;
    if (!scope || stream::is_default(stream) || stream::is_capturing(stream) ||
        calls().stream_flags(stream, &flags) != kSuccess) {
        return false;
    }
    if ((flags & cuda::kStreamNonBlocking) == 0 && is_default_stream_busy(gpu)) return false;
    Result state = calls().query_stream(stream);
    for (const std::int64_t end = nanoseconds_now() + kPatience;
         state == cuda::kNotReady && nanoseconds_now() < end;) {
        state = calls().query_stream(stream);
    }
    return state == kSuccess;
}

}  // namespace

Gpu* gpu_with_slab_at(Address address) {
    Gpu* gpu = first_gpu();
    while (gpu != nullptr && !(gpu->device_arena.holds(address) && gpu->is_alive())) {
        gpu = gpu->next.load();
    }
    return gpu;
}

bool guard_copy(const WantedCopy& copy, Stream stream) {
    const auto& [to, from, size, target, source] = copy;
    Gpu* gpu = guarded_gpu(target, source);
    const bool is_read = gpu != nullptr;
    if (!is_read) gpu = guarded_gpu(source, target);
    if (gpu == nullptr || !is_next_in(*gpu, stream)) return false;
    const layout::Layout run = layout::Layout::run(size);
    Landing* const landing = is_read ? Landing::at(Range::at(to, size)) : nullptr;
    Piece piece = landing != nullptr ? landing->piece()
                                     : Piece{is_read ? to : from, &run, size, 0, Place::kDevice};
    piece.packed = is_read ? from : to;
    if (!copy_and_wait(*gpu, is_read ? Direction::kUnpack : Direction::kPack, {&piece, 1}))
        return false;
    if (landing != nullptr) landing->note_landed();
    return true;
}

void guard_all_ipc_copies() { guards_all.store(true); }

void guard_fragments(Exemption is_exempt) { exemption.store(is_exempt); }

}  // namespace mlc::transfer
