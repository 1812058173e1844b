#include "zero_copy/reservations.hpp"

#include <array>

#include "base/log.hpp"
#include "base/sorted_table.hpp"
#include "share/exports.hpp"
#include "share/mirrors.hpp"

namespace mlc::zero_copy {
namespace {

using cuda::AllocationHandle, cuda::ChunkProperties, cuda::DevicePointer, cuda::WideFlags;
using cuda::kOverride, cuda::kSuccess, cuda::Next, cuda::Result;
using share::lock;
using Size = std::size_t;

struct Row {
    Address key;
    Size length;
    share::Stamp stamp;
    std::optional<cuda::Device> device{};  // of its chunks, once it has had one
    bool is_shareable = true;
};

// A chunk from another process has the same properties as one of ours, but cannot be passed on.
struct ImportedHandle {
    AllocationHandle key;
};

constinit SortedTable<Row> rows MLC_GUARDED_BY(lock);
constinit SortedTable<ImportedHandle> imported MLC_GUARDED_BY(lock);
constinit bool lost_an_import MLC_GUARDED_BY(lock) = false;
constinit Shared<bool> any_reservation;
constinit Shared<bool> added_handle_types;

void rule_out(Row& row, const char* why) MLC_REQUIRES(lock) {
    if (!std::exchange(row.is_shareable, false)) return;
    log(MLC_LOG_DIAG, "the VMM reservation at %p will not go zero-copy: %s", pointer_to(row.key),
        why);
}

void forget_import(AllocationHandle handle) MLC_REQUIRES(lock) {
    if (ImportedHandle* const row = imported.find(handle)) imported.erase(row);
}

using CreateNext = Next<AllocationHandle*, Size, const ChunkProperties*, WideFlags>;

Result on_create(CreateNext next, AllocationHandle* handle, Size size,
                 const ChunkProperties* properties, WideFlags flags) {
    Result result = cuda::kNotSupported;
    if (properties != nullptr && properties->handle_types == 0 &&
        properties->location.type == cuda::kLocationDevice) {
        ChunkProperties exportable = *properties;
        exportable.handle_types = cuda::kHandleTypeFd;
        result = next(handle, size, &exportable, flags);
        if (result == kSuccess) added_handle_types.store(true);
    }
    if (result != kSuccess && result != cuda::kOutOfMemory) {
        result = next(handle, size, properties, flags);
    }
    if (result != kSuccess) return result;
    const Lock held(lock);
    forget_import(*handle);  // its value has been reused
    return result;
}

Result on_import(Next<AllocationHandle*, void*, unsigned> next, AllocationHandle* handle,
                 void* shareable, unsigned type) {
    const Result result = next(handle, shareable, type);
    if (result != kSuccess) return result;
    const Lock held(lock);
    if (imported.find(*handle) == nullptr && imported.insert({*handle}) == nullptr) {
        lost_an_import = true;
    }
    return result;
}

// A program that asks for the addresses next to a reservation means to use the two as one buffer.
Result on_reserve(Next<DevicePointer*, Size, Size, DevicePointer, WideFlags> next,
                  DevicePointer* base, Size size, Size alignment, DevicePointer wanted,
                  WideFlags flags) {
    const Result result = next(base, size, alignment, wanted, flags);
    if (result != kSuccess) return result;
    const Row added{*base, size, share::random_stamp()};
    any_reservation.store(true);
    const Lock held(lock);
    rows.erase(rows.overlapping(Range::at(*base, size)));  // their frees have yet to return
    if (rows.insert(added) == nullptr || wanted != *base) return result;
    const std::span<Row> joined = rows.overlapping({*base - 1, *base + size + 1});
    if (joined.size() == 1) return result;
    for (Row& row : joined) rule_out(row, "it is joined to another");
    return result;
}

Result on_address_free(Next<DevicePointer, Size> next, DevicePointer base, Size size) {
    share::Stamp stamp = 0;
    {
        const Lock held(lock);
        if (const Row* const row = rows.find(base)) stamp = row->stamp;
    }
    const Result result = next(base, size);
    if (result != kSuccess || stamp == 0) return result;
    share::end_reservation(base, stamp);
    const Lock held(lock);
    if (Row* const row = rows.find(base); row != nullptr && row->stamp == stamp) rows.erase(row);
    return result;
}

// Null if it can be. Fabric handles are left to the transport, which can take them to other nodes.
const char* why_not_shareable(const Row& row, AllocationHandle handle, Size offset,
                              const ChunkProperties& chunk) MLC_REQUIRES(lock) {
    if (chunk.handle_types != cuda::kHandleTypeFd) return "a chunk has other handle types";
    if (chunk.location.type != cuda::kLocationDevice) return "a chunk is not device memory";
    if (row.device != chunk.location.id) return "it has chunks of several devices";
    if (offset != 0) return "a chunk is not mapped from its start";
    if (lost_an_import || imported.find(handle) != nullptr) return "a chunk is another process's";
    return nullptr;
}

Result on_map(Next<DevicePointer, Size, Size, AllocationHandle, WideFlags> next,
              DevicePointer address, Size size, Size offset, AllocationHandle handle,
              WideFlags flags) {
    const Result result = next(address, size, offset, handle, flags);
    if (result != kSuccess) return result;
    ChunkProperties chunk;
    if (cuda::driver()->chunk_properties(&chunk, handle) != kSuccess) chunk = {};
    const Lock held(lock);
    const std::span<Row> under = rows.overlapping(Range::at(address, size));
    if (share::is_in_mirror(address)) {  // ours, and not the program's
        rows.erase(under);
        forget_import(handle);
        return result;
    }
    for (Row& row : under) {
        if (!row.device) row.device = chunk.location.id;
        if (under.size() > 1) rule_out(row, "it is joined to another");
        if (const char* const why = why_not_shareable(row, handle, offset, chunk)) {
            rule_out(row, why);
        }
    }
    return result;
}

constexpr std::array kOverrides{
    kOverride<"cuMemCreate", on_create>,
    kOverride<"cuMemImportFromShareableHandle", on_import>,
    kOverride<"cuMemAddressReserve", on_reserve>,
    kOverride<"cuMemAddressFree", on_address_free>,
    kOverride<"cuMemMap", on_map>,
};

}  // namespace

std::optional<Reservation> shareable_reservation_at(Address address) {
    if (!any_reservation.load()) return std::nullopt;
    const Lock held(lock);
    const Row* const row = rows.containing(address);
    if (row == nullptr || !row->is_shareable) return std::nullopt;
    return Reservation{Range::at(row->key, row->length), row->stamp};
}

bool has_added_handle_types() { return added_handle_types.load(); }

std::span<const cuda::Override> reservation_overrides() { return kOverrides; }

}  // namespace mlc::zero_copy
