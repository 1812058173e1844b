// Something that went wrong or was slow, and what to do about it.
#pragma once

#include <cstdint>

#include "base/text.hpp"
#include "report/site.hpp"

namespace mlc::report {

struct Finding {
    const char* code = nullptr;  // a literal, which scripts may rely on
    Text summary;
    Text evidence;
    Text cause;
    Text cure;
    bool is_fault = false;  // it comes before any delay
    Site site;              // where the buffer was allocated; may be empty
    Site touched_by;        // may be empty

    // The calls that it concerns, as measured, and the one that took longest.
    std::uint64_t nanoseconds = 0;
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_bytes = 0;
    const char* call = nullptr;
    SiteId call_site = 0;
};

// For what is known at once, and not worked out from the calls. Every later report has it.
void add_finding(const Finding& finding) MLC_EXCLUDES(state_lock);

}  // namespace mlc::report
