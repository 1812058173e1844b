// The two forms of a report. docs/report.md describes both.
#pragma once

#include <optional>

#include "report/output_buffer.hpp"
#include "report/report_data.hpp"

namespace mlc::report {

struct Subject {
    long process;
    std::optional<long> rank;  // if a launcher has said
    mlc_state_t state;

    static Subject here();
};

void render_text(const Subject& subject, const Facts& facts, Page& page);
void render_json(const Subject& subject, const Facts& facts, Page& page);

}  // namespace mlc::report
