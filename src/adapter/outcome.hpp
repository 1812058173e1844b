// How an adapter starts memlocus, and tells the log and the report what has become of it.
#pragma once

#include "base/log.hpp"
#include "base/text.hpp"
#include "stack/software.hpp"

namespace mlc::adapter {

using stack::Software;

// Calls mlc_init, the first time. Another library's constructor may reach us before ours has run.
void start();

// Goes unlogged, and does not displace a status that says more.
void report_presence(Software software, stack::Status status, const char* detail);

void report_outcome(Software software, stack::Status status, const Text& detail,
                    mlc_log_level_t level = MLC_LOG_INFO);

// Whether report_outcome has been called for it.
bool has_outcome(Software software);

// An adapter's decision about one installation.
struct Decision {
    Software software;
    const char* version = nullptr;

    // If so, that is the outcome.
    bool is_switched_off() const;

    void leave_alone(const char* why, stack::Status status = stack::Status::kUnsupported,
                     mlc_log_level_t level = MLC_LOG_INFO) const;
    void take_effect(const Text& effect) const {
        report_outcome(software, stack::Status::kInEffect, effect);
    }
};

}  // namespace mlc::adapter
