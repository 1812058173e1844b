// What a report says. Every list has a fixed length, so that collecting never calls malloc and a
// long run cannot grow without bound.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/fixed_vector.hpp"
#include "base/text.hpp"
#include "cache/allocation.hpp"
#include "report/call_data.hpp"
#include "report/finding.hpp"
#include "stack/software.hpp"

namespace mlc::report {

constexpr std::uint32_t kLifetimeEvents =
    MLC_EVENT_ALLOC | MLC_EVENT_FREE | MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END;

using Name = std::array<char, MLC_MAX_REGION_NAME + 1>;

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

// Routing has a row among the adapters. It is idle if it has been switched off.
constexpr std::string_view kRouting = "routing";

struct Adapter {
    Name name{};
    stack::Status status = stack::Status::kAbsent;
    Text detail;

    bool is_in_effect() const { return status == stack::Status::kInEffect; }
    const char* noun() const { return name.data() == kRouting ? "" : " adapter"; }
    bool serves(stack::Software software) const {
        return std::string_view(name.data()) == traits_of(software).adapter;
    }
};

struct Buffer {
    cache::Allocation allocation{.kind = MLC_KIND_UNKNOWN, .device = 0};
    Name region{};
    mlc_refusal_t refusal = MLC_REFUSAL_NONE;
    SiteId site = 0;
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

inline bool is_import(const cache::Allocation& allocation) {
    return allocation.origin == MLC_ORIGIN_IPC_IMPORT ||
           allocation.origin == MLC_ORIGIN_POOL_IMPORT;
}

struct Traffic {
    std::uint64_t bytes = 0;
    std::uint64_t copies = 0;
    std::uint64_t sent_bytes = 0;  // those that left this rank's buffers

    void add(const Traffic& more) {
        bytes += more.bytes;
        copies += more.copies;
        sent_bytes += more.sent_bytes;
    }
};

enum class Path : std::uint8_t { kIpc, kHost, kBounce, kUnseen };
constexpr std::array kPathNames{"ipc", "host", "bounce", "unseen"};

struct Paths {
    std::array<Traffic, kPathNames.size()> each;

    Traffic& operator[](Path path) { return each[static_cast<std::size_t>(path)]; }
    const Traffic& operator[](Path path) const { return each[static_cast<std::size_t>(path)]; }
    Traffic sum() const {
        Traffic all;
        for (const Traffic& one : each) all.add(one);
        return all;
    }
};

struct SiteTraffic {
    SiteId site = 0;
    Paths by_path;
};

struct RegionTraffic {
    Name name{};
    Paths by_path;
};

struct Transfers {
    Paths by_path;
    FixedVector<SiteTraffic, 64> by_site;  // the busiest first
    FixedVector<RegionTraffic, 64> by_region;
    std::uint64_t staged_bytes = 0;  // by a transport, between any GPU memory and the host
    bool is_staged_by_ucx = false;
    bool has_failed_to_pin = false;  // the MPI's shared memory
    std::uint64_t held_bytes = 0;    // the most that was freed while peers may have had it mapped
    SiteId held_site = 0;
};

// Live device memory. When it is full, neighbours are joined and the periods become twice as long.
class MemoryHistory {
  public:
    struct Period {
        std::uint64_t begin = 0;  // in microseconds since collecting started
        std::uint64_t end = 0;
        std::uint64_t peak_bytes = 0;
        std::uint64_t last_bytes = 0;
    };

    std::span<const Period> periods() const { return std::span(periods_).first(count_); }

    void add(std::uint64_t now, std::uint64_t bytes) {
        const Period instant{now, now, bytes, bytes};
        if (count_ != 0 && now - periods_[count_ - 1].begin < kFirstLength << halvings_) {
            periods_[count_ - 1] = joined(periods_[count_ - 1], instant);
            return;
        }
        if (count_ == periods_.size()) {
            count_ /= 2;
            ++halvings_;
            for (std::size_t at = 0; at < count_; ++at) {
                periods_[at] = joined(periods_[2 * at], periods_[2 * at + 1]);
            }
        }
        periods_[count_++] = instant;
    }

  private:
    static constexpr std::uint64_t kFirstLength = 1000;

    static Period joined(const Period& first, const Period& second) {
        return {first.begin, second.end, std::max(first.peak_bytes, second.peak_bytes),
                second.last_bytes};
    }

    std::array<Period, 128> periods_{};
    std::size_t count_ = 0;
    unsigned halvings_ = 0;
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
    Text why_unwatched;                 // empty if the copies are watched
    MemoryHistory memory_over_time;

    void add_finding(const Finding& finding) {
        const auto weight = [](const Finding& it) {
            return std::pair(it.is_fault, it.nanoseconds);
        };
        Finding* const room = findings.make_room(
            [&](const Finding& other) { return weight(finding) > weight(other); });
        if (room != nullptr) *room = finding;
    }
};

// With the parts that are collected elsewhere. It is too large for a stack.
struct Report : ReportData {
    Calls calls;
    Transfers transfers;
};

}  // namespace mlc::report
