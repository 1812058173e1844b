#include "adapter/ucx/lookups.hpp"

#include <array>
#include <atomic>
#include <cstdlib>

#include "adapter/buffer.hpp"
#include "base/log.hpp"

namespace mlc::adapter::ucx {
namespace {

// Ids count up, so their low bits spread live buffers evenly. Two ids with the same slot replace
// each other, and UCX asks the driver again.
constexpr unsigned kIndexBits = 17;

struct CachedType {
    std::uint64_t id_high_bits : 43;
    std::uint64_t type : 4;   // never host, so zero means an empty slot
    std::uint64_t whole : 1;  // UCX wants to register the whole allocation, not just the message
    std::uint64_t device : 8;
    std::uint64_t flags : 8;
};

}  // namespace

struct Verdicts {
    std::atomic<CachedType>& of(std::uint64_t id) { return slots[id % slots.size()]; }

    std::array<std::atomic<CachedType>, 1U << kIndexBits> slots;
};

namespace {

// UCX judges a range over VMM chunks by the first, and that costs it a dma-buf export each time.
bool has_one_type(const Buffer& buffer) {
    return buffer.status == MLC_OK ||
           (buffer.status == MLC_ERR_RANGE_SPANS && buffer.origin == MLC_ORIGIN_VMM);
}

MemoryInfo from_memlocus(const Instance& ucx, const Buffer& buffer, const void* address,
                         std::size_t size) {
    if (has_one_type(buffer)) {
        const CachedType known = ucx.verdicts->of(buffer.id).load(std::memory_order_acquire);
        if (known.type != kTypeHost && known.id_high_bits == buffer.id >> kIndexBits) {
            const bool whole = known.whole && buffer.status == MLC_OK;
            return {static_cast<int>(known.type), static_cast<std::uint8_t>(known.device),
                    whole ? buffer.base : const_cast<void*>(address), whole ? buffer.length : size,
                    static_cast<std::uint8_t>(known.flags)};
        }
        if (const auto flags = flags_as_managed(ucx.layout, buffer)) {
            return {kTypeCudaManaged, kUnknownDevice, buffer.base, buffer.length, *flags};
        }
    }
    return {ucx.layout.unknown_type, kUnknownDevice, nullptr, SIZE_MAX, kRegistrable};
}

}  // namespace

Verdicts* make_verdicts() { return static_cast<Verdicts*>(std::calloc(1, sizeof(Verdicts))); }

Status look_up(const Instance& ucx, const void* address, std::size_t size, MemoryInfo& answer) {
    if (mlc_is_host(address, size) != 0) return kNotFound;
    const Buffer buffer(address, size);
    if (buffer.is_plain_host()) return kNotFound;
    const MemoryInfo found = from_memlocus(ucx, buffer, address, size);
    MLC_TRACE_LOG(
        "ucx: lookup of %p, %zu bytes: memory type %d%s", address, size, found.type,
        found.type == ucx.layout.unknown_type ? " (unknown, so UCX asks the driver)" : "");
    write_answer(ucx.layout, found, answer);
    return kOk;
}

bool store_type(const Instance& ucx, const MemoryInfo& info) {
    const Buffer buffer(info.base, info.length);
    if (!has_one_type(buffer)) return !Buffer(info.base, 1).is_plain_host();
    if (buffer.is_plain_host()) return false;
    MLC_DEBUG_LOG("ucx: storing memory type %d for the allocation at %p", info.type, buffer.base);
    CachedType packed{};
    packed.id_high_bits = buffer.id >> kIndexBits;
    packed.type = info.type;
    packed.whole = buffer.status == MLC_OK && info.length == buffer.length;
    packed.device = info.device;
    packed.flags = info.flags;
    ucx.verdicts->of(buffer.id).store(packed, std::memory_order_release);
    return true;
}

void forget_type(const Instance& ucx, const void* address) {
    const Buffer buffer(address, 1);
    if (buffer.status != MLC_OK || buffer.kind == MLC_KIND_HOST) return;
    ucx.verdicts->of(buffer.id).store({}, std::memory_order_release);
}

void write_answer(const Layout& layout, const MemoryInfo& found, MemoryInfo& answer) {
    answer.type = found.type;
    answer.device = found.device;
    answer.base = found.base;
    answer.length = found.length;
    if (layout.has_flags) answer.flags = found.flags;
}

}  // namespace mlc::adapter::ucx
