#include "mpi/buffer.hpp"

#include <sys/mman.h>

#include "base/os.hpp"
#include "mpi/front.hpp"
#include "mpi/pmpi.hpp"
#include "transfer/gpu.hpp"

namespace mlc::mpi {
namespace {

using route::Memory;

bool is_on_gpu(mlc_kind_t kind) { return kind == MLC_KIND_DEVICE || kind == MLC_KIND_MANAGED; }

// Spares a host buffer the flattening of its datatype.
bool is_plainly_host(const Call& call, const BufferSlots& slots) {
    const Word address = call[slots.address];
    const Handle type = slots.type ? call.handle(slots.type) : abi.byte;
    if (type == abi.null_type || type == 0) return true;
    if (address_decides(slots, call.arguments)) return is_host_address(address);
    if (slots.types) return false;
    Count low = 0;
    Count extent = 0;
    pmpi.Type_get_true_extent_x(type, &low, &extent);
    return mlc_is_host(pointer_to(address + low), extent) != 0;
}

// That takes a system call, so a page that has stayed where it was is asked about less and less
// often.
bool is_resident_on_cpu(Address address) {
    struct Known {
        Address page;
        bool is_on_cpu;
        std::uint8_t streak;
        std::uint8_t skips;
    };
    constexpr int kMostSkips = 15;
    constexpr int kSteady = 4;
    static constinit thread_local std::array<Known, 13> recent{};
    const Address page = align_down(address, os::page_size());
    Known& known = recent[page % recent.size()];
    if (known.page == page && known.skips != 0) {
        --known.skips;
        return known.is_on_cpu;
    }
    const os::KeepErrno keep_errno;
    unsigned char state = 0;
    const bool is_resident = mincore(pointer_to(page), 1, &state) == 0 && (state & 1) != 0;
    const bool has_stayed = known.page == page && known.is_on_cpu == is_resident;
    const int streak = has_stayed ? std::min(known.streak + 1, kSteady + kMostSkips) : 0;
    known = {page, is_resident, static_cast<std::uint8_t>(streak),
             static_cast<std::uint8_t>(std::max(streak - kSteady, 0))};
    return is_resident;
}

}  // namespace

Buffer::~Buffer() {
    std::destroy_n(parts_, part_count_);
    std::free(parts_);
}

bool Buffer::describe(const Call& call, std::size_t index) {
    const BufferSlots& slots = call.signature().buffers[index];
    Role role;
    if (!find_role(call, index, role)) return false;
    is_unused = role.parts == 0;
    if (is_unused || is_plainly_host(call, slots)) return true;

    parts_ = static_cast<Part*>(std::malloc(role.parts * sizeof(Part)));
    if (parts_ == nullptr) return false;
    peers = role.parts;
    const Found found =
        slots.packed_size ? find_packed_part(call, slots, role) : find_parts(call, slots, role);
    is_unused = found == Found::kParts && size == 0;
    if (found == Found::kParts && size != 0 && find_first_allocation()) classify();
    return found != Found::kNoMemory;
}

Buffer::Found Buffer::find_parts(const Call& call, const BufferSlots& slots, const Role& role) {
    const bool has_counts = slots.counts && role.count < 0;
    if (has_counts && (call[slots.counts] == 0 || call[slots.displacements] == 0 ||
                       (slots.types && call[slots.types] == 0))) {
        return Found::kNothing;
    }
    const auto count_of = [&](std::size_t part) { return mpi::count_of(call, slots, role, part); };
    const auto displacement_of = [&](std::size_t part) {
        return has_counts ? call.item(slots.displacements, part, call.has_wide_displacements(slots))
                          : static_cast<Count>(part) * count_of(part);
    };

    std::optional<Datatype> type;
    if (slots.type) type = datatype_of(call.handle(slots.type));
    for (std::size_t part = 0, next = 1; part < role.parts; part = next++) {
        Count count = count_of(part);
        if (count == 0) continue;
        if (slots.types) type = datatype_of(abi.handle_at(call.pointer(slots.types), part));
        if (count < 0 || !type) return Found::kNothing;

        const Count displacement = displacement_of(part);
        const auto follows = [&] {
            return !slots.types && count_of(next) >= 0 &&
                   displacement_of(next) == displacement + count &&
                   role.reads(next) == role.reads(part) && role.writes(next) == role.writes(part) &&
                   role.is_own_neighbour(next) == role.is_own_neighbour(part);
        };
        while (next < role.parts && follows()) count += count_of(next++);
        const Count written = role.written_count >= 0 ? role.written_count : count;
        const Address base = call[slots.address] + displacement * (slots.types ? 1 : type->extent);
        if (!add_part(base, *type, count, role.reads(part), role.writes(part) ? written : 0)) {
            return Found::kNoMemory;
        }
        if (role.is_own_neighbour(part)) own_size += count * type->layout.size();
    }
    return Found::kParts;
}

// Only the bytes that the call will reach. A call that fails may not have written them all.
Buffer::Found Buffer::find_packed_part(const Call& call, const BufferSlots& slots,
                                       const Role& role) {
    const Signature& signature = call.signature();
    const BufferSlots& typed = signature.buffers[role.is_read ? 1 : 0];
    const std::optional<Datatype> type = datatype_of(call.handle(typed.type));
    const Count count = call.count(typed.count);
    const bool is_wide = call.has_wide_position();
    const Count position = call.item(signature.position, 0, is_wide);
    const Count room =
        (is_wide ? static_cast<Count>(call[slots.packed_size]) : call.integer(slots.packed_size)) -
        position;
    if (!type || count < 0 || position < 0) return Found::kNothing;

    auto each = static_cast<Count>(type->layout.size());
    if (signature.representation)
        pmpi.Pack_external_size("external32", 1, call.handle(typed.type), &each);
    const Count length = std::max<Count>(0, std::min(room, each * count));
    const Datatype byte{layout::Layout::run(1), 1};
    return add_part(call[slots.address] + position, byte, length, role.is_read,
                    role.is_written ? length : 0)
               ? Found::kParts
               : Found::kNoMemory;
}

bool Buffer::add_part(Address base, const Datatype& type, Count count, bool is_read,
                      Count written_count) {
    const std::optional<layout::Layout> layout = type.layout.repeated(count, type.extent);
    if (!layout) return false;
    is_dense = is_dense && type.is_dense();
    if (layout->size() == 0) return true;
    new (&parts_[part_count_++])
        Part{base, *layout, size, written_count * type.layout.size(), is_read};
    size += layout->size();
    is_contiguous = is_contiguous && layout->is_contiguous();
    return true;
}

bool Buffer::find_first_allocation() {
    const auto is_found = [&](Address address) {
        return mlc_query(pointer_to(address), 1, &allocation) == MLC_OK &&
               is_on_gpu(allocation.kind);
    };
    for (const Part& part : parts()) {
        if (!part.is_used()) continue;
        const Range span = part.layout.span(part.base);
        if (is_found(span.begin)) return true;
        if (mlc_query(pointer_to(span.begin), span.length(), &allocation) == MLC_OK) continue;
        bool found = false;
        part.layout.for_each_run(part.layout.size(), [&](std::int64_t offset, std::uint64_t) {
            found = found || is_found(part.base + offset);
        });
        if (found) return true;
    }
    return false;
}

// Two pages decide. A receive may be posted for far more than the program ever uses.
bool Buffer::is_on_cpu() const {
    if (!is_within_ || allocation.kind != MLC_KIND_MANAGED) return false;
    const Range span = first_used().layout.span(first_used().base);
    return is_resident_on_cpu(span.begin + span.length() / 2) &&
           (span.length() <= os::page_size() || is_resident_on_cpu(span.begin));
}

void Buffer::classify() {
    const Range whole = transfer::range_of(allocation);
    bool is_scattered = false;
    for (Part& part : parts()) {
        const Range span = part.layout.span(part.base);
        if (!part.is_used() || whole.contains(span)) continue;
        is_within_ = false;
        mlc_info_t first{.struct_size = sizeof first};
        mlc_info_t last{.struct_size = sizeof last};
        const mlc_status_t status = mlc_query(pointer_to(span.begin), span.length(), &first);
        mlc_query(pointer_to(span.end - 1), 1, &last);
        part.is_scattered = (status != MLC_OK && status != MLC_ERR_RANGE_SPANS) ||
                            !is_on_gpu(first.kind) || first.device != allocation.device ||
                            last.device != allocation.device;
        is_scattered = is_scattered || part.is_scattered;
    }

    note_gpu_buffer(allocation);
    age = note_use(allocation);
    const bool is_shareable =
        (allocation.capabilities & MLC_CAP_LEGACY_IPC) != 0 && allocation.kind == MLC_KIND_DEVICE;
    // A receive is often posted for more than its buffer holds.
    const bool is_one_run = part_count_ == 1 && is_contiguous;
    if (is_shareable && (is_within_ || is_one_run)) {
        memory = is_established(allocation) ? Memory::kEstablished : Memory::kNew;
    } else if (is_scattered) {
        memory = Memory::kScattered;
    } else if (allocation.kind == MLC_KIND_MANAGED) {
        memory = is_on_cpu() ? Memory::kManagedOnCpu : Memory::kManagedOnGpu;
    } else {
        memory = Memory::kUnshareable;
    }
}

}  // namespace mlc::mpi
