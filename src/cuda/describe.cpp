#include "cuda/describe.hpp"

#include <array>
#include <cinttypes>
#include <optional>

#include "base/assert.hpp"
#include "base/function_ref.hpp"
#include "base/log.hpp"
#include "base/os.hpp"
#include "base/shared.hpp"
#include "cuda/driver.hpp"
#include "cuda/other_drivers.hpp"

namespace mlc::cuda {
namespace {

using cache::Allocation;
using enum PointerAttribute;

// The driver writes one, four or eight bytes of each, so `query` clears them. Little-endian only.
struct Attributes {
    std::uint64_t type, id, context, managed, device, base, size, host_pointer, legacy_ipc, rdma,
        handle_types, pool, mapping_size, mapping_base, decompress;
    unsigned count;  // how many of them were asked for
};

struct AttributeField {
    PointerAttribute attribute;
    std::uint64_t Attributes::*field;
};

// Oldest first. An attribute that is newer than the driver fails the whole query.
constexpr std::array<AttributeField, 15> kFields{{
    {kMemoryType, &Attributes::type},
    {kBufferId, &Attributes::id},
    {kContext, &Attributes::context},
    {kIsManaged, &Attributes::managed},
    {kDeviceOrdinal, &Attributes::device},
    {kRangeStart, &Attributes::base},
    {kRangeSize, &Attributes::size},
    {kHostPointer, &Attributes::host_pointer},
    {kIsLegacyIpcCapable, &Attributes::legacy_ipc},
    {kIsRdmaCapable, &Attributes::rdma},
    {kAllowedHandleTypes, &Attributes::handle_types},
    {kMemoryPool, &Attributes::pool},
    {kMappingSize, &Attributes::mapping_size},
    {kMappingBase, &Attributes::mapping_base},
    {kIsDecompressCapable, &Attributes::decompress},
}};

// How many fields a query needs to include `attribute`.
consteval unsigned count_through(PointerAttribute attribute) {
    unsigned count = 1;
    while (kFields[count - 1].attribute != attribute) ++count;
    return count;
}

// VMM mappings begin and end at multiples of this on most devices. Others only cost more queries.
constexpr std::size_t kUsualGranularity = std::size_t{2} << 20;

constinit Shared<unsigned> supported_count{kFields.size()};
constinit Shared<bool> in_use;
constinit Shared<bool> was_started;
constinit Shared<bool> queries_forbidden;
constinit Shared<bool> frees_bypass_hooks;

Result query(const Driver& cuda, Address address, unsigned count, Attributes& values) {
    MLC_ASSERT(count != 0 && count <= kFields.size());
    std::array<PointerAttribute, kFields.size()> attributes;
    std::array<void*, kFields.size()> outputs;
    values = {};
    values.count = count;
#pragma GCC unroll 16
    for (unsigned i = 0; i < kFields.size(); ++i) {
        attributes[i] = kFields[i].attribute;
        outputs[i] = &(values.*kFields[i].field);
    }
    const Result result =
        cuda.pointer_attributes(count, attributes.data(), outputs.data(), address);
    MLC_TRACE_LOG("query %u attributes of %p: result %d, memory type %" PRIu64 ", id %" PRIu64,
                  count, pointer_to(address), result, values.type, values.id);
    return result;
}

// Drops the newest attributes until the driver accepts the rest. It must refuse twice first, so
// that a temporary failure does not lose attributes for ever.
Result query_all(const Driver& cuda, Address address, Attributes& values) {
    const unsigned most = supported_count.load();
    unsigned count = most;
    Result result = query(cuda, address, count, values);
    if (result == kInvalidValue) result = query(cuda, address, count, values);
    while (result == kInvalidValue && count > count_through(kIsLegacyIpcCapable)) {
        result = query(cuda, address, --count, values);
    }
    if (result == kSuccess && count < most) {
        MLC_DEBUG_LOG("the driver has %u of our %zu pointer attributes", count, kFields.size());
        supported_count.store(count);
    }
    return result;
}

// 0 where nothing is allocated. Nothing if the driver fails twice.
std::optional<std::uint64_t> query_id(const Driver& cuda, Address address) {
    Attributes values;
    for (int attempt = 0; attempt < 2; ++attempt) {
        if (query(cuda, address, count_through(kBufferId), values) == kSuccess) {
            return values.type != 0 ? values.id : 0;
        }
    }
    return std::nullopt;
}

// The first address after `inside` that is not inside, given that `outside` is such an address. A
// run that ends on a multiple of kUsualGranularity takes two probes, and two more each time its
// length doubles.
Address end_of_run(Address inside, Address outside, FunctionRef<bool(Address)> is_inside) {
    MLC_ASSERT(inside < outside);
    Address low = inside / kUsualGranularity;
    Address high = (outside - 1) / kUsualGranularity + 1;
    for (Address step = 1; high - low > 1; step *= 2) {
        step = std::min(step, (high - low) / 2);
        const Address probe = (low + step) * kUsualGranularity;
        if (is_inside(probe)) {
            low += step;
            inside = probe;
        } else {
            high = low + step;
            outside = probe;
        }
    }
    // The last byte first: if it is inside, we are done.
    for (Address probe = outside - 1; probe > inside; probe = inside + (outside - inside) / 2) {
        (is_inside(probe) ? inside : outside) = probe;
    }
    return outside;
}

// The addresses around `address` that have the buffer id `id`, no further than `limits`. Queries
// for the id alone are safe while a neighbour is being freed. Nothing if the driver fails.
std::optional<Range> search_bounds(const Driver& cuda, Address address, std::uint64_t id,
                                   Range limits) {
    MLC_ASSERT(limits.contains(address));
    bool failed = id == 0;  // which is also the id of host memory
    const auto has_id = [&](Address probe) {
        const std::optional<std::uint64_t> found = failed ? std::nullopt : query_id(cuda, probe);
        failed = !found;
        return found == id;
    };
    // Inverting the bits reverses the order of addresses and keeps their alignment, so the same
    // search runs downwards. The first page is never mapped, and leaving it out avoids a wrap.
    const Address below = std::max<Address>(limits.begin, 1) - 1;
    const Range bounds{
        ~end_of_run(~address, ~below, [&](Address probe) { return has_id(~probe); }) + 1,
        end_of_run(address, limits.end, has_id)};
    if (failed) return std::nullopt;
    MLC_TRACE_LOG("id %" PRIu64 " runs from %p to %p", id, pointer_to(bounds.begin),
                  pointer_to(bounds.end));
    return bounds;
}

// Neither VMM nor graph memory has a context or a pool. A VMM mapping lies within the range that
// the driver reports, its reservation. Graph memory usually lies within its mapping instead, which
// spares us a call that would fail.
bool is_vmm(const Driver& cuda, Address address, const Attributes& values) {
    if (values.mapping_size != 0 &&
        !Range::at(values.base, values.size)
             .contains(Range::at(values.mapping_base, values.mapping_size))) {
        return false;
    }
    // A driver without this function is older than pools and graph memory.
    if (cuda.retain_handle.address() == nullptr) return true;
    AllocationHandle handle = 0;
    const auto retain = [&] { return cuda.retain_handle(&handle, pointer_to(address)); };
    Result result = retain();
    // A temporary failure must not make a mapping as long as its reservation.
    if (result != kSuccess && result != kInvalidValue) result = retain();
    MLC_TRACE_LOG("retain the VMM handle at %p: result %d", pointer_to(address), result);
    if (result != kSuccess) return false;
    cuda.release_handle(handle);
    return true;
}

mlc_origin_t origin_of(const Driver& cuda, Address address, const Attributes& values, Hint hint) {
    // A stream that is being captured hands out graph memory in place of pool memory.
    if (hint.origin != MLC_ORIGIN_UNKNOWN && hint.origin != MLC_ORIGIN_POOL) return hint.origin;
    if (values.pool != 0) return MLC_ORIGIN_POOL;
    if (values.context != 0) {
        return values.legacy_ipc != 0 || values.managed != 0 ? MLC_ORIGIN_PLAIN
                                                             : MLC_ORIGIN_UNKNOWN;
    }
    if (values.managed != 0) return MLC_ORIGIN_VARIABLE;
    if (is_vmm(cuda, address, values)) return MLC_ORIGIN_VMM;
    // A driver that cannot name an allocation's pool is older than graph memory.
    return values.count < count_through(kMemoryPool) ? MLC_ORIGIN_POOL : MLC_ORIGIN_GRAPH;
}

// Nothing if the driver fails.
std::optional<Range> range_of(const Driver& cuda, Address address, const Attributes& values,
                              mlc_origin_t origin, Hint hint) {
    const Range reported = Range::at(values.base, values.size);
    const Range anywhere{0, Address{1} << 63};
    if (origin == MLC_ORIGIN_VMM) {
        const Range mapping = Range::at(values.mapping_base, values.mapping_size);
        if (mapping.contains(address)) return mapping;
        // Before CUDA 11.7 only the reservation is reported, but each mapping has its own id.
        if (hint.at_base && hint.length != 0) return Range::at(address, hint.length);
        return search_bounds(cuda, address, values.id,
                             reported.contains(address) ? reported : anywhere);
    }
    if (reported.contains(address)) return reported;
    if (values.size == 0) return search_bounds(cuda, address, values.id, anywhere);

    // A host pool that no device may access reports a size but no start.
    if (hint.at_base) return Range::at(address, values.size);
    const Range before{address - std::min<Address>(address, values.size - 1), address + 1};
    const std::optional<Range> bounds = search_bounds(cuda, address, values.id, before);
    return bounds ? std::optional(Range::at(bounds->begin, values.size)) : std::nullopt;
}

mlc_kind_t kind_of(const Attributes& values) {
    if (values.managed != 0) return MLC_KIND_MANAGED;
    return values.type == kMemoryTypeHost ? MLC_KIND_PINNED : MLC_KIND_DEVICE;
}

bool hooks_see_its_free(Address address, const Attributes& values, mlc_origin_t origin) {
    // A graph's free node runs on the device.
    if (origin == MLC_ORIGIN_GRAPH || frees_bypass_hooks.load()) return false;
    // Where registered memory has a second address for the device, it is freed by its first.
    return kind_of(values) != MLC_KIND_PINNED || values.context == 0 ||
           values.host_pointer == address;
}

std::uint32_t capabilities_of(Address address, const Attributes& values, mlc_origin_t origin) {
    const auto bit_if = [](std::uint64_t set, mlc_capability_t bit) { return set != 0 ? bit : 0; };
    return bit_if(values.legacy_ipc, MLC_CAP_LEGACY_IPC) | bit_if(values.rdma, MLC_CAP_RDMA) |
           bit_if(values.handle_types & kHandleTypeFd, MLC_CAP_HANDLE_FD) |
           bit_if(values.handle_types & kHandleTypeFabric, MLC_CAP_HANDLE_FABRIC) |
           bit_if(values.decompress, MLC_CAP_DECOMPRESS) |
           (hooks_see_its_free(address, values, origin) ? MLC_CAP_CACHEABLE : 0);
}

Allocation unknown(Address address, const char* why) {
    MLC_DEBUG_LOG("describe %p: unknown, because %s", pointer_to(address), why);
    return {.kind = MLC_KIND_UNKNOWN};
}

Allocation host(Address address, const char* why) {
    if (has_other_drivers() && other_driver_may_own(address)) {
        return unknown(address, "it may be another driver's");
    }
    MLC_TRACE_LOG("describe %p: host, because %s", pointer_to(address), why);
    return {};
}

Allocation interpret(const Driver& cuda, Address address, const Attributes& values, Hint hint) {
    const mlc_origin_t origin = origin_of(cuda, address, values, hint);
    const std::optional<Range> range = range_of(cuda, address, values, origin, hint);
    if (!range) return unknown(address, "the driver failed during the search for its bounds");
    MLC_ASSERT(range->contains(address));
    const Allocation found{.range = *range,
                           .id = values.id,
                           .context = pointer_to(values.context),
                           .kind = kind_of(values),
                           .origin = origin,
                           .device = static_cast<int>(values.device),
                           .capabilities = capabilities_of(address, values, origin),
                           .pool = pointer_to(values.pool)};
    MLC_TRACE_LOG("describe %p: id %" PRIu64 ", %zu bytes at %p, kind %d, origin %d, caps %#x",
                  pointer_to(address), found.id, range->length(), pointer_to(range->begin),
                  found.kind, found.origin, found.capabilities);
    return found;
}

}  // namespace

Allocation describe(Address address, Hint hint) {
    const os::KeepErrno keep_errno;
    const Driver* cuda = driver();
    if (cuda == nullptr) return host(address, "there is no driver");
    if (queries_forbidden.load()) return unknown(address, "a forked child may not call CUDA");

    Attributes values;
    const Result result = hint.type_only ? query(*cuda, address, count_through(kMemoryType), values)
                                         : query_all(*cuda, address, values);
    if (is_not_running(result) && !was_started.load()) return host(address, "CUDA is not running");
    if (result != kSuccess) return unknown(address, "the driver failed");
    note_driver_in_use();
    note_driver_was_started();
    if (values.type == 0) return host(address, "the driver has nothing there");
    if (hint.type_only) return {.kind = kind_of(values)};
    return interpret(*cuda, address, values, hint);
}

std::uint64_t id_at(Address address) {
    const Driver* cuda = driver();
    if (cuda == nullptr || queries_forbidden.load()) return 0;
    const os::KeepErrno keep_errno;
    return query_id(*cuda, address).value_or(0);
}

void note_driver_in_use() {
    if (!in_use.load()) in_use.store(true);
    if (queries_forbidden.load()) queries_forbidden.store(false);
}

void note_driver_was_started() {
    if (!was_started.load()) was_started.store(true);
}

void forbid_queries_if_driver_used() { queries_forbidden.store(in_use.load()); }

bool has_parent_used_driver() {
    return queries_forbidden.load() || (was_started.load() && !in_use.load());
}

void note_frees_bypass_hooks() { frees_bypass_hooks.store(true); }

}  // namespace mlc::cuda
