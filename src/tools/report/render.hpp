// The three forms of the output.
#pragma once

#include "tools/report/read.hpp"
#include "tools/report/summary.hpp"

namespace mlc::tools::merged {

struct Merged {
    std::vector<Summary> jobs;  // the newest first
    std::vector<Skipped> skipped;
    std::vector<std::string> notes;  // what they all lack
};

std::string render_text(const Merged& merged);
std::string render_json(const Merged& merged);
std::string render_html(const Merged& merged);

}  // namespace mlc::tools::merged
