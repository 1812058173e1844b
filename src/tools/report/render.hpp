// The three forms of a summary.
#pragma once

#include "tools/report/summary.hpp"

namespace mlc::tools::merged {

std::string render_text(const Summary& summary);
std::string render_json(const Summary& summary);
std::string render_html(const Summary& summary);

// The text and the page say the same things, as these tables. Nothing in them is escaped yet.
struct Table {
    using Row = std::vector<std::string>;

    std::string title;
    Row heads;  // none, if each row is a label and its text
    std::vector<Row> rows;
    bool is_finding = false;
};

std::string headline(const Summary& summary);
std::vector<Table> tables_of(const Summary& summary);

inline constexpr const char* kPathTitles[kPathCount] = {"IPC", "through host", "bounce buffer",
                                                        "unseen"};

std::string in_units(double bytes);                  // "1.5 MiB"
std::string decimal(double number, int digits = 6);  // with that many significant digits
std::string hex(std::uint64_t number);

}  // namespace mlc::tools::merged
