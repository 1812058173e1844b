#include "api/sized.hpp"
#include "memlocus.h"
#include "report/collector.hpp"
#include "report/output.hpp"

mlc_status_t mlc_report_start() {
    if (mlc::report::is_collecting()) return MLC_OK;
    mlc_init();  // never undone: the last mlc_finalize would end the collector's subscription
    return mlc::report::start_collecting();
}

mlc_status_t mlc_report_write(mlc_report_format_t format, int fd) {
    if (mlc::api::number_in(format) > MLC_REPORT_JSON || fd < 0) return MLC_ERR_INVALID_ARGUMENT;
    if (!mlc::report::is_collecting()) return MLC_ERR_NOT_INITIALIZED;
    return mlc::report::write(format, fd);
}

void mlc_report_adapter(const char* name, int in_effect, const char* detail) {
    if (name == nullptr) return;
    using mlc::stack::Status;
    mlc::report::record_adapter(name, in_effect != 0 ? Status::kInEffect : Status::kIdle,
                                mlc::Text::format("%s", detail != nullptr ? detail : ""));
}

void mlc_report_transfer(const void* ptr, size_t length, uint32_t paths) {
    const mlc::Range range = mlc::Range::at(mlc::address_of(ptr), length);
    if (mlc::report::is_collecting() && !range.empty()) mlc::report::record_transfer(range, paths);
}
