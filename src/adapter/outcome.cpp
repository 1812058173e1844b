#include "adapter/outcome.hpp"

#include <atomic>

#include "report/collector.hpp"

namespace mlc::adapter {
namespace {

using stack::Status;

constinit std::array<std::atomic<Status>, stack::kAllSoftware.size()> statuses{};

std::atomic<Status>& status_of(Software software) {
    return statuses[static_cast<std::size_t>(software)];
}

}  // namespace

void start() {
    static constinit std::atomic<bool> started{false};
    if (started.load(std::memory_order_acquire)) return;
    mlc_init();
    if (started.exchange(true)) mlc_finalize();
}

void report_presence(Software software, Status status, const char* detail) {
    Status before = Status::kAbsent;
    if (status_of(software).compare_exchange_strong(before, status)) {
        report::record_adapter(traits_of(software).adapter, status, Text::format("%s", detail));
    }
}

void report_outcome(Software software, Status status, const Text& detail, mlc_log_level_t level) {
    log(level, "%s", detail.c_str());
    status_of(software) = status;
    report::record_adapter(traits_of(software).adapter, status, detail);
}

bool has_outcome(Software software) { return status_of(software) > Status::kIdle; }

bool Decision::is_switched_off() const {
    const stack::Traits traits = traits_of(software);
    if (options().*traits.is_on) return false;
    leave_alone(Text::format("%s is no", traits.setting).c_str(), Status::kSwitchedOff);
    return true;
}

void Decision::leave_alone(const char* why, Status status, mlc_log_level_t level) const {
    report_outcome(
        software, status,
        Text::format("%s%s%s is left alone: %s", traits_of(software).name,
                     version != nullptr ? " " : "", version != nullptr ? version : "", why),
        level);
}

}  // namespace mlc::adapter
