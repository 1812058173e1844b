#include "mpi/hop.hpp"

#include <climits>
#include <cstring>

#include "base/hash.hpp"
#include "base/log.hpp"
#include "mpi/epochs.hpp"
#include "mpi/front.hpp"
#include "mpi/pmpi.hpp"
#include "mpi/waits.hpp"
#include "report/collector.hpp"
#include "transfer/exports.hpp"
#include "transfer/overrides.hpp"
#include "transfer/turns.hpp"

namespace mlc::mpi {
namespace {

using route::Memory, route::Reason, route::Way;
using stack::Peers, stack::Use;
using transfer::Direction, transfer::Place, transfer::Staging;

constexpr const char* kNoMemory = "there is no host memory to stage a GPU buffer in";

bool needs_real_type(const Call& call) {
    if (call.signature().position) return static_cast<bool>(call.signature().representation);
    const Use use = call.entry.use;
    return use == Use::kReduction || use == Use::kAccumulate || use == Use::kFile;
}

void count_hop(const Part& part, std::uint64_t length, report::Path path, bool packs) {
    if (report::is_collecting())
        report::record_hop(part.layout.span(part.base).begin, length, path, packs && part.is_read);
}

// A message is only its bytes, whatever datatypes its two ends name.
bool may_go_as_bytes(const Call& call, const Buffer& buffer) {
    return call.entry.pattern == Pattern::kPlain && !needs_real_type(call) &&
           buffer.size <= INT_MAX;
}

// The MPIs take other paths for a derived type, even if it is dense, and not all know CUDA there.
bool replace_by_bytes(Call& call, const BufferSlots& slots, const Buffer& buffer) {
    if (!slots.type || !may_go_as_bytes(call, buffer) ||
        plain_size_of(call.handle(slots.type)) != 0)
        return false;
    call[slots.count] = buffer.size;
    call[slots.type] = abi.byte;
    return true;
}

}  // namespace

route::Message Hop::message_of(const Call& call, Peers peers) const {
    // UCX may be shown more than stock shows it only where its first waits can be left out.
    const bool has_patches = transfer::can_guard_ipc_copies();
    const bool is_plain =
        buffer.is_contiguous && (buffer.is_dense || (may_go_as_bytes(call, buffer) &&
                                                     (has_patches || !abilities().is_over_ucx())));
    return {.memory = buffer.memory,
            .use = call.entry.use,
            .is_contiguous = is_plain,
            .size = buffer.size / buffer.peers,
            .peers = peers,
            .is_persistent = call.entry.form == kPersistent,
            .overlaps = call.overlaps,
            .is_recognised = is_plain || !is_host_address(buffer.first_used().base),
            .takes_turns = transfer::takes_turns(),
            .is_among_threads = is_among_threads(),
            .is_ipc_guarded = has_patches,
            .is_finalizing = is_finalizing};
}

route::Choice Hop::choose(const Call& call, Peers peers) const {
    return route::choose(message_of(call, peers), abilities());
}

void Hop::go_directly(Reason reason) {
    way_ = Way::kDirect;
    reason_ = reason;
}

const char* Hop::prepare(const Call& call, Peers peers) {
    const route::Message message = message_of(call, peers);
    const route::Choice best = call.is_held_back ? route::Choice{Way::kHostHop, Reason::kHeldBack}
                                                 : route::choose(message, abilities());
    way_ = best.way;
    reason_ = best.reason;
    if (hops()) {
        has_stock_way_ = message.is_recognised && buffer.memory != Memory::kScattered &&
                         abilities().takes_device_memory(message.use, message.is_contiguous);
        if (const char* why_not = set_out(call)) return why_not;
    } else if (buffer.memory == Memory::kNew && message.is_persistent) {
        establish(buffer.allocation);
    }
    if (!hops() && buffer.memory == Memory::kNew)
        transfer::note_export(transfer::range_of(buffer.allocation));
    MLC_DEBUG_LOG("mpi: MPI_%s: %s, %zu bytes at %p", call.entry.name.data(), name_of(way_),
                  buffer.size, pointer_to(buffer.parts()[0].base));
    return nullptr;
}

// The way that was chosen may be closed just now. Then this finds another.
const char* Hop::set_out(const Call& call) {
    gpu_ = transfer::gpu_for(buffer.allocation);
    patience_ = patience_for(buffer, call.entry.use);
    if (gpu_ != nullptr) {
        if (yields_to_default_stream(call)) go_directly(Reason::kBusyStream);
    } else if (way_ != Way::kAsHost) {
        if (!has_stock_way_) return "a GPU buffer's device has no context";
        go_directly(Reason::kNoDeviceHop);
    }
    if (const Slot window = call.signature().window; window && writes() && survives_unchanged()) {
        const Part& part = buffer.parts()[0];
        if (is_exposed_by_fence(call.handle(window), part.layout.span(part.base)))
            go_directly(Reason::kInWindow);
    }
    return !hops() || take_staging() ? nullptr : kNoMemory;
}

// Stock's own way has exactly stock's waits. Plain memory loses little by it. A non-blocking send
// must take it sooner or later: the default stream may be waiting for the call to return.
bool Hop::yields_to_default_stream(const Call& call) {
    if (!survives_unchanged() || call.entry.form == kPersistent || call.is_held_back) return false;
    if (buffer.memory == Memory::kNew && buffer.is_contiguous && !abilities().has_ipc_race)
        return transfer::is_default_stream_busy(*gpu_);
    const bool would_block = call.entry.form != kBlocking || call.signature().window;
    return would_block && has_way_round_wait() && !default_stream_drains_soon(*gpu_);
}

// At worst the CPU reaches managed memory by page faults.
bool Hop::survives_unchanged() const {
    return has_stock_way_ ||
           (buffer.allocation.kind == MLC_KIND_MANAGED && buffer.memory != Memory::kScattered);
}

bool Hop::take_staging() {
    const auto take = [&](Way way, Place place) {
        way_ = way;
        staging_ = Staging::take(gpu_, place, buffer.size);
        return static_cast<bool>(staging_);
    };
    const auto do_without = [&] {
        go_directly(reason_ == Reason::kNoDeviceHop ? reason_ : Reason::kNoStaging);
        return has_stock_way_;
    };
    if (way_ == Way::kAsHost) return take(Way::kAsHost, Place::kPageable) || do_without();
    if (way_ == Way::kDeviceHop) {
        // Without kernels, each copy within the GPU would go through the host and back. It does so
        // on a full GPU too, but only a slab's IPC copies are sure to get through there.
        const bool has_kernels = transfer::has_kernels(*gpu_);
        if (has_kernels && take(Way::kDeviceHop, Place::kDevice)) return true;
        reason_ = has_kernels ? Reason::kNoStaging : Reason::kNoDeviceHop;
        // The transport would copy into the peer's slab what it otherwise sends through the host.
        const bool needs_no_room = !has_kernels && buffer.memory == Memory::kUnshareable;
        if (buffer.is_contiguous && !needs_no_room && do_without()) return true;
    }
    return take(Way::kHostHop, Place::kPinned) || take(Way::kHostHop, Place::kPageable) ||
           do_without();
}

// A peer may be taking any other way. A collective chooses its algorithm by counts and the sizes of
// datatypes, so those stay as they are.
const char* Hop::stand_in(Call& call, const BufferSlots& slots) {
    const Part& first = buffer.parts()[0];
    if (!hops()) {
        if (buffer.is_contiguous && abilities().transport != stack::Transport::kUnknown &&
            replace_by_bytes(call, slots, buffer)) {
            call[slots.address] = first.base + first.layout.offset();
        }
        return nullptr;
    }
    const Address given = call[slots.address];
    call[slots.address] = staging_.address();
    if (slots.packed_size) {
        call[slots.address] -= first.base - given;
    } else if (needs_real_type(call)) {
        if (buffer.is_dense) return nullptr;
        // An MPI may copy whole elements, with their padding. The image keeps their alignment.
        constexpr std::size_t kMargin = 256;
        Range span = first.layout.span(first.base);
        // Open MPI asks what lies at the buffer's address, so the image reaches that far too.
        constexpr std::size_t kFarthest = std::size_t{1} << 30;
        const Range reach{std::min(span.begin, first.base), std::max(span.end, first.base)};
        if (reach.length() - span.length() <= kFarthest) span = reach;
        image_ = Staging::take(nullptr, Place::kPageable, span.length() + 3 * kMargin);
        if (!image_) return kNoMemory;
        image_base_ = image_.address() + kMargin + (first.base - align_down(span.begin, kMargin));
        call[slots.address] = image_base_;
    } else {
        if (slots.counts) {
            if (const char* why_not = repack_parts(call, slots)) {
                if (!survives_unchanged()) return why_not;
                call[slots.address] = given;
                go_directly(Reason::kTooManyBytes);
                staging_ = {};
                return nullptr;
            }
        }
        if (!replace_by_bytes(call, slots, buffer) && slots.type && !buffer.is_dense) {
            call[slots.type] = dense_twin_of(call.handle(slots.type));
            if (call[slots.type] == abi.null_type) return kNoMemory;
        }
    }
    return nullptr;
}

// Lays the parts end to end.
const char* Hop::repack_parts(Call& call, const BufferSlots& slots) {
    const std::size_t parts = buffer.peers;
    if (!arrays_.resize(slots.types ? 2 * parts : parts)) return kNoMemory;
    Count* const types = arrays_.begin() + parts;
    Count next = 0;  // in elements; or in bytes, if each part has its own datatype
    for (std::size_t part = 0; part < parts; ++part) {
        const Count count = call.item(slots.counts, part, call.entry.is_large);
        if (call.has_wide_displacements(slots)) {
            arrays_[part] = count != 0 ? next : 0;
        } else if (count != 0) {
            if (next > INT_MAX)
                return "its parts add up to more than an int can displace; use the large-count "
                       "form";
            reinterpret_cast<int*>(arrays_.begin())[part] = static_cast<int>(next);
        }
        Count size = 1;
        if (slots.types) {
            Handle type = abi.handle_at(call.pointer(slots.types), part);
            if (count != 0) type = dense_twin_of(type);
            if (count != 0 && type == abi.null_type) return kNoMemory;
            if (count != 0) pmpi.Type_size_x(type, &size);
            abi.set_handle_at(types, part, type);
        }
        next += count * size;
    }
    call[slots.displacements] = address_of(arrays_.begin());
    if (slots.types) call[slots.types] = address_of(types);
    return nullptr;
}

void Hop::follow_pages() {
    if (hops() && way_ != Way::kDeviceHop) way_ = buffer.is_on_cpu() ? Way::kAsHost : Way::kHostHop;
}

void Hop::follow_default_stream(const transfer::Gpu*& passed) {
    is_behind_default_stream_ =
        hops() && gpu_ != nullptr && gpu_ != passed && patience_ != stack::Patience::zero();
    if (!is_behind_default_stream_) return;
    start_ = {};
    const bool must_wait = is_held_back() && is_read();
    if (!is_behind_default_stream_) passed = gpu_;
    if (must_wait) wait_until_free();
}

// Work that comes after the start may not touch the buffer, so once free it stays free.
bool Hop::is_held_back() {
    if (is_behind_default_stream_)
        is_behind_default_stream_ = !transfer::has_default_stream_passed(*gpu_, start_);
    return is_behind_default_stream_ && (patience_ == stack::kForEver || is_read());
}

void Hop::wait_until_free() {
    if (is_behind_default_stream_) wait_for_default_stream(*gpu_, start_, patience_);
    is_behind_default_stream_ = false;
}

// Staging in host memory begins with this until the MPI writes to it.
std::uint64_t Hop::mark() const { return staging_.address() * kGoldenRatio; }

// Whether a truncated message is written at all depends on the protocol, and no status tells. MPICH
// even succeeds once an error handler has returned.
std::uint64_t Hop::bytes_received(std::uint64_t counted, bool is_truncated) const {
    const std::uint64_t bytes = std::min(counted, buffer.size);
    if (way_ == Way::kDeviceHop || !staging_.is_alive()) {
        return !is_truncated || abilities().writes_truncated_messages() ? bytes : 0;
    }
    const std::uint64_t unwritten = mark();
    const std::size_t length = std::min<std::uint64_t>(bytes, sizeof unwritten);
    const bool is_telling = is_truncated || length == sizeof unwritten;
    return is_telling && std::memcmp(pointer_to(staging_.address()), &unwritten, length) == 0
               ? 0
               : bytes;
}

void Hop::expect_landing() {
    if (!hops() || is_read()) return;
    if (way_ != Way::kDeviceHop) {
        if (staging_.is_alive())
            *static_cast<std::uint64_t*>(pointer_to(staging_.address())) = mark();
        return;
    }
    if (is_behind_default_stream_) return;
    const Part& part = buffer.parts()[0];
    landing_.expect({part.base, &part.layout, part.written, staging_.address(), Place::kDevice,
                     part.is_scattered});
}

bool Hop::begin_copy(Direction direction, std::uint64_t limit, Pieces& pieces) {
    if (!hops()) return true;
    if (!staging_.is_alive()) return false;
    const bool packs = direction == Direction::kPack;
    if (!packs && landing_.end()) {
        count_hop(buffer.parts()[0], buffer.parts()[0].written, report::Path::kIpc, false);
        return true;
    }
    for (const Part& part : buffer.parts()) {
        const std::uint64_t whole = part.is_read || is_prefilled ? part.layout.size() : 0;
        const std::uint64_t length = packs ? whole : std::min(part.written, limit);
        if (length == 0) continue;
        count_hop(part, length,
                  way_ == Way::kDeviceHop ? report::Path::kBounce : report::Path::kHost, packs);
        const Address packed = staging_.address() + part.packed;
        if (image_ && !packs) part.layout.pack(image_base_, pointer_to(packed), length);
        if (way_ == Way::kAsHost) {
            packs ? part.layout.pack(part.base, pointer_to(packed), length)
                  : part.layout.unpack(pointer_to(packed), length, part.base);
        } else if (!pieces.add({part.base, &part.layout, length, packed, staging_.place(),
                                part.is_scattered})) {
            return false;
        }
    }
    return true;
}

void Hop::end_pack() {
    if (!image_ || !is_read()) return;
    const layout::Layout& layout = buffer.parts()[0].layout;
    layout.unpack(pointer_to(staging_.address()), layout.size(), image_base_);
}

bool Hop::is_read() const {
    return is_prefilled || std::ranges::any_of(buffer.parts(), &Part::is_read);
}

bool Hop::writes() const {
    return std::ranges::any_of(buffer.parts(), [](const Part& part) { return part.written != 0; });
}

}  // namespace mlc::mpi
