// One page that needs no other file and no script. Its policy forbids both, as a second defence.
#include <algorithm>
#include <cmath>

#include "tools/output.hpp"
#include "tools/report/render.hpp"
#include "tools/report/tables.hpp"

namespace mlc::tools::merged {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76em; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em }
h2 { font-size: 1.1em; margin: 1.6em 0 .4em; overflow-wrap: anywhere }
section { overflow-x: auto }
table { border-collapse: collapse; width: 100% }
th, td { padding: .2em .6em; text-align: right; vertical-align: top; white-space: pre }
tr { border-top: 1px solid #8883 }
.remark { border: 0; opacity: .75 }
.remark td { padding-top: 0 }
th[scope=row] { text-align: left; width: 9em }
tr > :last-child { text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 14em }
.finding { border-left: 4px solid #d55e00; padding-left: .8em; margin: 1.4em 0 }
.finding h2 { margin-top: 0 }
svg { width: 100%; font-size: 13px }
text { fill: currentColor }
line { stroke: #8885 }
polyline { fill: none; stroke-width: 2 }
</style>
)";

// These stay distinct for the colour-blind.
constexpr const char* kPathColours[kPathCount] = {"#009e73", "#d55e00", "#e69f00", "#999999"};
constexpr const char* kMostColour = "#cc79a7";
constexpr const char* kMeanColour = "#0072b2";

// The charts' plotting area, across a drawing 900 wide.
constexpr double kLeft = 110, kWidth = 750;

std::string escaped(std::string_view text) {
    std::string result;
    for (const char c : printable(text)) {
        if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
            result += c;
        } else {
            result.append("&#").append(std::to_string(int{c})).append(";");
        }
    }
    return result;
}

class Page {
  public:
    // Each {} in the markup takes the next value: a number, or text, which is escaped.
    template <class... Values>
    void add(std::string_view markup, const Values&... values) {
        [[maybe_unused]] const auto fill = [&](const std::string& value) {
            const std::size_t hole = markup.find("{}");
            html_.append(markup.substr(0, hole)).append(value);
            markup.remove_prefix(hole + 2);
        };
        (fill(shown(values)), ...);
        html_.append(markup).append("\n");
    }

    void label(double x, double y, const char* anchor, const std::string& text) {
        add(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", x, y, anchor, text);
    }

    void box(double x, double y, double width, double height, const char* colour) {
        add(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}"/>)", x, y, width, height,
            colour);
    }

    void begin_chart(const char* title, double height) {
        add(R"(<h2>{}</h2><svg viewBox="0 0 900 {}" role="img" aria-label="{}">)", title, height,
            title);
    }

    const std::string& html() const { return html_; }

  private:
    static std::string shown(double number) { return decimal(number, 5); }
    static std::string shown(std::string_view text) { return escaped(text); }

    std::string html_ = kHead;
};

void add_table(Page& page, const Table& table) {
    page.add(table.is_finding ? R"(<section class="finding">)" : "<section>");
    page.add("<h2>{}</h2><table>", table.title);
    if (!table.heads.empty()) page.add("<tr>");
    for (const std::string& head : table.heads) page.add("<th>{}</th>", head);
    for (const Table::Row& row : table.rows) {
        page.add(row.front().empty() ? R"(<tr class="remark">)" : "<tr>");
        for (const std::string& cell : row) {
            const bool is_label = table.heads.empty() && &cell == &row.front();
            page.add(is_label ? R"(<th scope="row">{}</th>)" : "<td>{}</td>", cell);
        }
    }
    page.add("</table></section>");
}

void add_traffic_chart(Page& page, const Paths& paths) {
    constexpr double kRow = 30, kRoomForFigures = 210;
    const auto most = static_cast<double>(std::ranges::max(paths, {}, &Traffic::bytes).bytes);
    if (most == 0) return page.add("<h2>Traffic by path</h2><p>None was recorded.</p>");

    page.begin_chart("Traffic by path", kRow * static_cast<double>(paths.size()));
    for (std::size_t path = 0; path < kPathCount; ++path) {
        const auto bytes = static_cast<double>(paths[path].bytes);
        const double top = kRow * static_cast<double>(path);
        const double width = std::ceil(bytes / most * (kWidth - kRoomForFigures));
        page.label(kLeft - 8, top + 19, "end", kPathTitles[path]);
        page.box(kLeft, top + 4, width, kRow - 8, kPathColours[path]);
        page.label(kLeft + width + 8, top + 19, "start",
                   in_units(bytes) + ", " + std::to_string(paths[path].copies) + " copies");
    }
    page.add("</svg>");
}

// The least of 1, 2 or 5 times a power of ten that covers the range in 8 ticks.
double tick_for(double range) {
    const double power = std::pow(10, std::floor(std::log10(range / 8)));
    for (const double factor : {1, 2, 5}) {
        if (factor * power * 8 >= range) return factor * power;
    }
    return 10 * power;
}

void add_memory_chart(Page& page, const MemoryCurve& curve) {
    using Step = MemoryCurve::Step;
    constexpr double kBottom = 240, kHeight = 205;
    const std::vector<Step>& steps = curve.steps();
    if (steps.empty()) return page.add("<h2>Device memory over time</h2><p>None was recorded.</p>");

    const auto most = static_cast<double>(std::ranges::max(steps, {}, &Step::most).most);
    const double top = std::exp2(std::ceil(std::log2(std::max(most, 4.0))));
    const double duration = curve.seconds_at(steps.size());
    const auto x = [&](double seconds) { return kLeft + seconds / duration * kWidth; };
    const auto y = [&](double bytes) { return kBottom - bytes / top * kHeight; };

    page.begin_chart("Device memory over time", kBottom + 28);
    for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
        const double level = y(share * top);
        page.add(R"(<line x1="{}" x2="{}" y1="{}" y2="{}"/>)", kLeft, x(duration), level, level);
        page.label(kLeft - 8, level + 4, "end", in_units(share * top));
    }
    const double tick = tick_for(duration);
    for (int i = 0; i * tick <= duration; ++i) {
        page.label(x(i * tick), kBottom + 20, "middle", decimal(i * tick) + " s");
    }
    const auto draw = [&](const char* name, double key_x, const char* colour, const auto& bytes) {
        std::string points;
        for (std::size_t i = 0; i < steps.size(); ++i) {
            for (const std::size_t edge : {i, i + 1}) {
                points.append(decimal(x(curve.seconds_at(edge)), 4)).append(",");
                points.append(decimal(y(bytes(steps[i])), 4)).append(" ");
            }
        }
        page.add(R"(<polyline stroke="{}" points="{}"/>)", colour, points);
        page.box(key_x, 10, 18, 4, colour);
        page.label(key_x + 24, 16, "start", name);
    };
    draw("most in any rank", kLeft, kMostColour,
         [](const Step& step) { return static_cast<double>(step.most); });
    draw("mean of the running ranks", kLeft + 180, kMeanColour,
         [](const Step& step) { return step.mean(); });
    page.add("</svg>");
}

// The verdicts, then the charts, then the figures behind them.
void add_job(Page& page, const Summary& summary) {
    page.add("<h1>{}</h1>", headline(summary));
    const std::vector<Table> tables = tables_of(summary);
    for (const Table& table : tables) {
        if (table.leads) add_table(page, table);
    }
    add_traffic_chart(page, summary.by_path);
    add_memory_chart(page, summary.memory);
    for (const Table& table : tables) {
        if (!table.leads) add_table(page, table);
    }
}

}  // namespace

std::string render_html(const Merged& merged) {
    Page page;
    page.add("<title>{}</title>", headline(merged.jobs.front()));
    for (const Summary& job : merged.jobs) add_job(page, job);
    if (const Table notes = notes_of(merged); !notes.rows.empty()) add_table(page, notes);
    page.add("</html>");
    return page.html();
}

}  // namespace mlc::tools::merged
