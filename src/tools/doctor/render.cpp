// A diagnosis as text for a terminal, and as JSON.
#include <algorithm>

#include "base/json.hpp"
#include "tools/doctor/diagnosis.hpp"
#include "tools/output.hpp"

namespace mlc::tools {
namespace {

// Raised when a member goes or changes its meaning, not when one is added.
constexpr int kSchemaVersion = 1;

std::string padded(std::string text, std::size_t width) {
    text.resize(std::max(width, text.size() + 1), ' ');
    return text;
}

std::string describe(const Setting& setting) {
    return setting.name + "=" + setting.value + " (" + setting.source + ")";
}

const char* describe(Answer answer) {
    if (!answer) return "cannot be told before the job runs";
    return *answer ? "yes" : "no";
}

class Page {
  public:
    void line(const std::string& text) { text_ += printable(text) + "\n"; }

    void row(const std::string& label, const std::string& value) {
        if (!value.empty()) line(padded(label, 13) + value);
    }

    void software(const char* label, const Software& software) {
        if (software.name.empty()) return row(label, "none");
        row(label, software.name + (software.version.empty() ? "" : " ") + software.version);
        row("  Library", software.library);
        row("  CUDA", describe(software.cuda));
        row("  IPC", describe(software.ipc));
    }

    void ways(const Diagnosis& diagnosis) {
        if (diagnosis.ways.empty()) return;
        const auto columns = [&](std::string text, const auto& cells) {
            std::size_t width = 13;
            for (const auto& cell : cells) text = padded(text, width += 13).append(cell);
            line(text);
        };
        std::vector<std::string> names;
        names.reserve(diagnosis.candidates.size());
        for (const Candidate& candidate : diagnosis.candidates) names.push_back(candidate.name);
        line("");
        columns("Way of a large message", names);
        for (const Ways& row : diagnosis.ways) columns(std::string("  ") + row.label, row.names);
    }

    // How many there were.
    int findings(const std::vector<Finding>& findings, bool problems) {
        int count = 0;
        for (const Finding& finding : findings) {
            if (finding.is_problem != problems) continue;
            ++count;
            line("");
            line((problems ? "Problem (" : "Note (") + finding.code + "): " + finding.summary);
            if (finding.setting) row("  Set by", describe(*finding.setting));
            row("  Cure", finding.cure);
        }
        return count;
    }

    const std::string& text() const { return text_; }

  private:
    std::string text_;
};

using Json = JsonWriter<std::string>;

void write(Json& json, const char* key, const std::string& text) {
    json.key(key).string(text.empty() ? nullptr : text.c_str());
}

void write(Json& json, const char* key, Answer answer) {
    if (!answer) return json.key(key).raw("null");
    json.key(key).boolean(*answer);
}

void write(Json& json, const char* key, const Software& software) {
    if (software.name.empty()) return json.key(key).raw("null");
    json.key(key).object([&] {
        write(json, "name", software.name);
        write(json, "version", software.version);
        write(json, "library", software.library);
        write(json, "cuda", software.cuda);
        write(json, "ipc", software.ipc);
    });
}

void write(Json& json, const Setting& setting) {
    json.object([&] {
        write(json, "name", setting.name);
        json.key("value").string(setting.value.c_str());
        write(json, "source", setting.source);
    });
}

void write_ways(Json& json, const Diagnosis& diagnosis) {
    json.key("ways").object([&] {
        if (diagnosis.ways.empty()) return;
        for (std::size_t index = 0; index < diagnosis.candidates.size(); ++index) {
            json.key(diagnosis.candidates[index].name.c_str()).object([&] {
                for (const Ways& row : diagnosis.ways) json.key(row.key).string(row.names[index]);
            });
        }
    });
}

void write_findings(Json& json, const std::vector<Finding>& findings, bool problems) {
    json.key(problems ? "problems" : "notes").array([&] {
        for (const Finding& finding : findings) {
            if (finding.is_problem != problems) continue;
            json.object([&] {
                write(json, "code", finding.code);
                write(json, "summary", finding.summary);
                write(json, "cure", finding.cure);
                if (finding.setting) write(json.key("setting"), *finding.setting);
            });
        }
    });
}

}  // namespace

std::string as_text(const Diagnosis& diagnosis) {
    Page page;
    page.row("Program", diagnosis.program);
    page.row("Launcher", diagnosis.launcher.empty() ? "none on PATH" : diagnosis.launcher);
    page.software("MPI", diagnosis.mpi);
    page.row("  Sends by", diagnosis.transport);
    page.row("  Found by", diagnosis.found_by);
    page.software("UCX", diagnosis.ucx);
    page.row("Driver", diagnosis.driver.empty() ? "none" : diagnosis.driver);
    page.row("GPU", diagnosis.has_gpu
                        ? "present"
                        : "none on this machine; the answers are for a node with one");
    page.row("Hook mode", diagnosis.mode);
    for (const Setting& setting : diagnosis.settings) page.row("Setting", describe(setting));

    page.line("");
    page.line("Under `memlocus run`:");
    for (const Service& service : diagnosis.services) {
        page.line("  " + padded(service.name, 17) + (service.in_effect ? "on   " : "off  ") +
                  service.detail);
    }
    page.ways(diagnosis);
    const int problems = page.findings(diagnosis.findings, true);
    page.findings(diagnosis.findings, false);
    page.line("");
    page.line(problems == 0   ? "No problems found."
              : problems == 1 ? "1 problem found."
                              : std::to_string(problems) + " problems found.");
    return page.text();
}

std::string as_json(const Diagnosis& diagnosis) {
    std::string text;
    Json json(text, JsonLayout::kIndented);
    json.object([&] {
        json.key("schema_version").number(kSchemaVersion);
        write(json, "program", diagnosis.program);
        write(json, "launcher", diagnosis.launcher);
        write(json, "mpi", diagnosis.mpi);
        write(json, "transport", diagnosis.transport);
        write(json, "found_by", diagnosis.found_by);
        write(json, "ucx", diagnosis.ucx);
        write(json, "driver", diagnosis.driver);
        json.key("gpu").boolean(diagnosis.has_gpu);
        write(json, "mode", diagnosis.mode);
        json.key("settings").array([&] {
            for (const Setting& setting : diagnosis.settings) write(json, setting);
        });
        json.key("adapters").object([&] {
            for (const Service& service : diagnosis.services) {
                json.key(service.name.c_str()).object([&] {
                    json.key("in_effect").boolean(service.in_effect);
                    write(json, "detail", service.detail);
                });
            }
        });
        write_ways(json, diagnosis);
        write_findings(json, diagnosis.findings, true);
        write_findings(json, diagnosis.findings, false);
    });
    return text + "\n";
}

}  // namespace mlc::tools
