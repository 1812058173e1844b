// The text and the page say the same things, as these tables. Nothing in them is escaped yet.
#pragma once

#include "tools/report/render.hpp"

namespace mlc::tools::merged {

struct Table {
    using Row = std::vector<std::string>;

    std::string title;
    Row heads;  // none, if each row is a label and its text
    std::vector<Row> rows;
    bool is_finding = false;
    bool leads = true;  // on the page, it comes before the charts
};

std::string headline(const Summary& summary);
std::vector<Table> tables_of(const Summary& summary);
Table notes_of(const Merged& merged);

inline constexpr const char* kPathTitles[kPathCount] = {"IPC", "through host", "bounce buffer",
                                                        "other"};

std::string in_units(double bytes);                  // "1.5 MiB"
std::string in_time(double seconds);                 // "1.50 ms"
std::string decimal(double number, int digits = 6);  // with that many significant digits
std::string hex(std::uint64_t number);

}  // namespace mlc::tools::merged
