// `memlocus info`: what memlocus does in a process started with this environment, and why.
#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "memlocus.h"
#include "tools/command.hpp"
#include "tools/ucx_differences.hpp"

namespace mlc::tools {
namespace {

// Raised when a member goes or changes its meaning, not when one is added.
constexpr int kSchemaVersion = 1;

struct Report {
    mlc_state_t state{};
    std::vector<mlc_hook_t> hooks;
    std::vector<mlc_setting_t> settings;
    std::vector<UcxDifference> ucx_differences;
};

template <class Item>
std::vector<Item> list(mlc_status_t (*get)(std::size_t, Item*)) {
    std::vector<Item> items;
    Item item{};
    item.struct_size = sizeof item;
    while (get(items.size(), &item) == MLC_OK) items.push_back(item);
    return items;
}

const char* state_of(const mlc_hook_t& hook) {
    const bool reloc = (hook.installed & MLC_HOOKS_RELOC) != 0;
    if ((hook.installed & MLC_HOOKS_BISTRO) != 0) return reloc ? "bistro,reloc" : "bistro";
    return reloc ? "reloc" : "none";
}

using Json = JsonWriter<std::string>;

void write_hook(Json& json, const mlc_hook_t& hook) {
    json.object([&] {
        json.key("name").string(hook.name);
        json.key("table").string(hook.table);
        json.key("installed").string(state_of(hook));
        json.key("reason").string(hook.reason);
    });
}

void write_setting(Json& json, const mlc_setting_t& setting) {
    json.key(setting.name).object([&] {
        json.key("value").string(setting.value);
        json.key("source").string(setting.source);
        json.key("default").string(setting.default_value);
        json.key("allowed").string(setting.allowed);
        json.key("help").string(setting.help);
    });
}

void write_difference(Json& json, const UcxDifference& difference) {
    json.object([&] {
        json.key("source").string(difference.source.c_str());
        json.key("setting").string(difference.setting.c_str());
        json.key("reason").string(difference.reason.c_str());
    });
}

std::string as_json(const Report& report) {
    std::string text;
    Json json(text, JsonLayout::kIndented);
    json.object([&] {
        json.key("schema_version").number(kSchemaVersion);
        json.key("version").string(mlc_version());
        json.key("driver").object([&] {
            json.key("path").string(report.state.driver_path);
            json.key("version").number(report.state.driver_version);
        });
        json.key("mode").string(report.state.mode);
        json.key("reason").string(report.state.reason);
        json.key("hooks").array([&] {
            for (const mlc_hook_t& hook : report.hooks) write_hook(json, hook);
        });
        json.key("config").object([&] {
            for (const mlc_setting_t& setting : report.settings) write_setting(json, setting);
        });
        json.key("ucx_differences").array([&] {
            for (const UcxDifference& each : report.ucx_differences) write_difference(json, each);
        });
    });
    return text;
}

template <std::size_t kColumns>
void print_table(const std::vector<std::array<std::string, kColumns>>& rows) {
    std::array<std::size_t, kColumns> widths{};
    for (const auto& row : rows) {
        for (std::size_t column = 0; column < kColumns; ++column) {
            widths[column] = std::max(widths[column], row[column].size());
        }
    }
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t column = 0; column < kColumns; ++column) {
            line.append(row[column]).append(widths[column] - row[column].size() + 2, ' ');
        }
        line.erase(line.find_last_not_of(' ') + 1);
        std::puts(printable(line).c_str());
    }
}

std::string describe_driver(const mlc_state_t& state) {
    if (state.driver_path == nullptr) return "none";
    std::string text = state.driver_path;
    if (state.driver_version == 0) return text;
    return text + " (CUDA " + std::to_string(state.driver_version / 1000) + "." +
           std::to_string(state.driver_version % 1000 / 10) + ")";
}

void print_hooks(const Report& report) {
    std::vector<std::array<std::string, 4>> hooks = {{"HOOK", "TABLE", "INSTALLED", "REASON"}};
    for (const mlc_hook_t& hook : report.hooks) {
        hooks.push_back({hook.name, hook.table, state_of(hook), hook.reason});
    }
    std::puts("");
    print_table(hooks);
}

void print_text(const Report& report, bool lists_hooks) {
    std::vector<std::array<std::string, 2>> summary = {
        {"Version", mlc_version()},
        {"Driver", describe_driver(report.state)},
        {"Mode", report.state.mode},
    };
    if (*report.state.reason != '\0') summary.push_back({"Reason", report.state.reason});
    const auto installed = std::ranges::count_if(report.hooks, &mlc_hook_t::installed);
    summary.push_back({"Hooks", std::to_string(installed) + " of " +
                                    std::to_string(report.hooks.size()) + " are installed"});
    print_table(summary);
    if (lists_hooks) print_hooks(report);

    std::vector<std::array<std::string, 3>> settings = {{"SETTING", "VALUE", "SOURCE"}};
    for (const mlc_setting_t& setting : report.settings) {
        settings.push_back({setting.name, setting.value, setting.source});
    }
    std::puts("");
    print_table(settings);

    if (!report.ucx_differences.empty()) std::puts("\nUCX reads these settings differently:");
    for (const UcxDifference& each : report.ucx_differences) {
        std::puts(printable(each.source + ": " + each.setting + ": " + each.reason).c_str());
    }
}

}  // namespace

int info(Arguments arguments) {
    bool json = false;
    bool lists_hooks = false;
    if (!parse(arguments, {flag("json", json), flag("hooks", lists_hooks)}).empty())
        return usage_error("info takes only options");

    Report report;
    report.state.struct_size = sizeof report.state;
    mlc_status_t status = mlc_init();
    if (status == MLC_OK) status = mlc_state_get(&report.state);
    if (status != MLC_OK) return fail(1, mlc_status_string(status));
    report.hooks = list(mlc_hook_get);
    report.settings = list(mlc_setting_get);
    report.ucx_differences = find_ucx_differences(report.settings);
    mlc_finalize();

    if (json) {
        std::puts(as_json(report).c_str());
    } else {
        print_text(report, lists_hooks);
    }
    return 0;
}

}  // namespace mlc::tools
