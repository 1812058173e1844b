// One rank's report, as read from its file.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mlc::tools::merged {

// A place in the source. What is not known is empty, or 0.
struct Place {
    std::string function;
    std::string file;
    int line = 0;
};

struct Frame {
    std::string object;
    std::uint64_t offset = 0;  // of a return address
    std::string build_id;
    std::string symbol;
    Place place;
    std::vector<Place> inlined_into;  // innermost first
    bool is_own = false;              // the program's, not that of CUDA, MPI or the C library
};

struct Site {
    std::vector<Frame> frames;  // innermost first

    Place script;  // in a Python program, which then says more than the frames

    // The innermost frame that is the program's own, if any is.
    const Frame* own_frame() const;

    // The one that is shown.
    Place place() const;
};

// Ranks mostly have the same sites, so each is kept once, and is then known by its address.
using Sites = std::map<std::string, Site>;

inline void add_saturating(std::uint64_t& sum, std::uint64_t more) {
    if (__builtin_add_overflow(sum, more, &sum)) sum = std::numeric_limits<std::uint64_t>::max();
}

struct Traffic {
    std::uint64_t bytes = 0;
    std::uint64_t copies = 0;
    std::uint64_t sent_bytes = 0;

    void add(const Traffic& more) {
        add_saturating(bytes, more.bytes);
        add_saturating(copies, more.copies);
        add_saturating(sent_bytes, more.sent_bytes);
    }
};

enum Path : std::size_t { kIpc, kHost, kBounce, kUnseen, kPathCount };
inline constexpr const char* kPathKeys[kPathCount] = {"ipc", "host", "bounce", "unseen"};

struct Paths : std::array<Traffic, kPathCount> {
    void add(const Paths& more) {
        for (std::size_t path = 0; path < kPathCount; ++path) (*this)[path].add(more[path]);
    }
    Traffic total() const {
        Traffic sum;
        for (const Traffic& traffic : *this) sum.add(traffic);
        return sum;
    }
    std::uint64_t staged_bytes() const {
        Traffic sum = (*this)[kHost];
        sum.add((*this)[kBounce]);
        return sum.bytes;
    }
};

// The buffers of some calls that took one way.
struct Way {
    std::string way, reason;
    std::uint64_t buffers = 0;
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_bytes = 0;
};

// The calls of one name at one site.
struct Calls {
    std::string name;
    const Site* site = nullptr;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t least_bytes = 0;
    std::uint64_t most_bytes = 0;
    double seconds = 0;
    std::vector<Way> ways = {};

    void add(const Calls& more);
};

struct Finding {
    std::string code, summary, evidence, cause, cure;
    double cost = 0;  // seconds
    const Site* site = nullptr;
    const Site* touched_by = nullptr;
    std::string call = {};
    const Site* call_site = nullptr;
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_bytes = 0;
};

// Which run of which job a report is from.
struct Run {
    std::string name;     // the same on every node; may be empty
    std::string on_node;  // the same in the job's ranks on one node; may be empty
    double started = 0;   // in seconds of the wall clock
    double seconds = 0;

    double ended() const { return started + seconds; }
};

struct Identity {
    std::optional<std::uint64_t> rank;
    std::uint64_t process = 0;
    std::string host;
};

struct Sample {
    double seconds = 0;
    std::uint64_t bytes = 0;
};

struct Rank {
    Identity identity;
    std::optional<Run> run;  // 0.1 and 0.2 did not say, nor which bytes were sent, nor any calls
    // What can be said of it in words, by subject: its command, its end, each adapter.
    std::vector<std::pair<std::string, std::string>> states;
    std::uint64_t peak_device_bytes = 0;
    std::optional<std::uint64_t> not_freed_bytes;  // unless it was still running
    std::uint64_t driver_lookups = 0;
    std::optional<Paths> by_path;  // unless they were not watched, as 0.1 never did
    std::vector<std::pair<const Site*, Paths>> by_site;
    std::vector<std::pair<std::string, Paths>> by_region;
    std::vector<Sample> memory_over_time;
    std::vector<Finding> findings;
    std::vector<Calls> calls;
    std::uint64_t changed_calls = 0;
    std::uint64_t spared_turns = 0;
};

}  // namespace mlc::tools::merged
