#include <algorithm>

#include "tools/output.hpp"
#include "tools/report/render.hpp"
#include "tools/report/tables.hpp"

namespace mlc::tools::merged {
namespace {

// The last column is free text, and the only one that may hold more than ASCII.
void append(std::string& text, Table table) {
    const bool has_heads = !table.heads.empty();
    if (has_heads) table.rows.insert(table.rows.begin(), table.heads);
    std::vector<std::size_t> widths(table.rows.front().size() - 1);
    for (Table::Row& row : table.rows) {
        for (std::string& cell : row) cell = printable(cell);
        for (std::size_t i = 0; i < widths.size(); ++i) {
            widths[i] = std::max(widths[i], row[i].size());
        }
    }
    text.append("\n").append(printable(table.title)).append("\n");
    for (const Table::Row& row : table.rows) {
        for (std::size_t i = 0; i < widths.size(); ++i) {
            const std::string padding(widths[i] - row[i].size(), ' ');
            text.append("  ").append(has_heads ? padding + row[i] : row[i] + padding);
        }
        text.append("  ").append(row.back()).append("\n");
    }
}

}  // namespace

std::string render_text(const Merged& merged) {
    std::string text;
    for (const Summary& job : merged.jobs) {
        text.append(text.empty() ? "== " : "\n== ")
            .append(printable(headline(job)))
            .append(" ==\n");
        for (Table& table : tables_of(job)) append(text, std::move(table));
    }
    if (Table notes = notes_of(merged); !notes.rows.empty()) append(text, std::move(notes));
    return text;
}

}  // namespace mlc::tools::merged
