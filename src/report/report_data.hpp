// What a report says. Every list has a fixed length, so that collecting never calls malloc and a
// long run cannot grow without bound.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/text.hpp"
#include "cache/allocation.hpp"
#include "report/finding.hpp"

namespace mlc::report {

constexpr std::uint32_t kLifetimeEvents =
    MLC_EVENT_ALLOC | MLC_EVENT_FREE | MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END;

using Name = std::array<char, MLC_MAX_REGION_NAME + 1>;

template <class Item, std::size_t kLength>
class FixedVector {
  public:
    std::span<const Item> items() const { return std::span(items_).first(count_); }
    std::span<Item> items() { return std::span(items_).first(count_); }

    // Null when it is full.
    Item* add(const Item& item) { return count_ < kLength ? &(items_[count_++] = item) : nullptr; }

  private:
    std::array<Item, kLength> items_{};
    std::size_t count_ = 0;
};

struct Usage {
    std::uint64_t made = 0;
    std::uint64_t live_count = 0;
    std::uint64_t live_bytes = 0;
    std::uint64_t peak_bytes = 0;

    void add(std::size_t bytes) {
        ++made;
        ++live_count;
        live_bytes += bytes;
        peak_bytes = std::max(peak_bytes, live_bytes);
    }
    void remove(std::size_t bytes) {
        --live_count;
        live_bytes -= bytes;
    }
};

struct NamedUsage {
    Name name{};
    Usage usage;
};

struct Adapter {
    Name name{};
    bool in_effect = false;
    Text detail;
    bool is_part = false;  // of zero-copy
};

struct Buffer {
    cache::Allocation allocation{.kind = MLC_KIND_UNKNOWN, .device = 0};
    Name region{};
    mlc_refusal_t refusal = MLC_REFUSAL_NONE;
};

// All are counted, and the largest are kept.
struct Buffers {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    FixedVector<Buffer, 16> largest;

    void add(const Buffer& buffer) {
        const auto length = [](const Buffer& each) { return each.allocation.range.length(); };
        ++count;
        bytes += length(buffer);
        if (largest.add(buffer) != nullptr) return;
        Buffer& smallest = *std::ranges::min_element(largest.items(), {}, length);
        if (length(smallest) < length(buffer)) smallest = buffer;
    }
};

struct ReportData {
    FixedVector<Adapter, 16> adapters;
    std::array<Usage, MLC_KIND_MANAGED + 1> by_kind;
    std::array<Usage, MLC_ORIGIN_EXTERNAL + 1> by_origin;
    FixedVector<NamedUsage, 64> by_region_name;
    Usage other_regions;
    std::uint64_t driver_lookups = 0;
    Buffers not_zero_copy;  // given to a transport that had no zero-copy path for them
    Buffers not_freed;
    FixedVector<Finding, 16> findings;  // worst first
};

}  // namespace mlc::report
