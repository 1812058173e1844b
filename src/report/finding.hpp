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
    std::uint64_t cost_microseconds = 0;  // an estimate, for ranking
    Site site;                            // where the buffer was allocated; may be empty
    Site touched_by;                      // may be empty
};

// For what is known at once, and not worked out from the transfers. Every later report has it.
void add_finding(const Finding& finding) MLC_EXCLUDES(state_lock);

}  // namespace mlc::report
