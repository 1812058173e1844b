// Collects the facts, as a subscriber like any other. Until it starts it costs nothing.
#pragma once

#include "report/report_data.hpp"

namespace mlc::report {

[[nodiscard]] mlc_status_t start_tally();
bool is_tallying();

// Adapters decide early, so this is kept whether or not the tally has started.
void note_adapter(const char* name, bool in_effect, const Text& detail);

void note_transfer(Range range, std::uint32_t paths);

// Whether there has been any allocation, region or adapter that took effect.
bool has_news();

void copy_facts(Facts& copy);

}  // namespace mlc::report
