#include "zero_copy/part.hpp"

#include "base/log.hpp"
#include "report/collector.hpp"

namespace mlc::zero_copy {

void report_on(const Part& part) {
    log(MLC_LOG_INFO, "%s: %s", part.name, part.effect);
    report::record_part(part.name, true, Text::format("%s", part.effect));
}

void report_off(const Part& part, const Text& reason) {
    log(MLC_LOG_DIAG, "%s: not in effect: %s", part.name, reason.c_str());
    report::record_part(part.name, false, reason);
}

}  // namespace mlc::zero_copy
