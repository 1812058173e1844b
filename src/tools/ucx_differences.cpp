#include "tools/ucx_differences.hpp"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/strings.hpp"
#include "config/option_table.hpp"
#include "config/sources.hpp"
#include "tools/ucx_conf.hpp"

namespace mlc::tools {
namespace {

// The part of a value that UCX uses, or nothing if it rejects the value.
using Accepted = std::optional<std::string>;

Accepted one_of(const std::string& text, std::initializer_list<std::string_view> words) {
    const auto is_text = [&text](std::string_view word) { return equal_in_any_case(word, text); };
    return std::ranges::any_of(words, is_text) ? Accepted(text) : std::nullopt;
}

Accepted boolean(const std::string& text) {
    return text == "on" || text == "off" ? text : one_of(text, {"y", "yes", "1", "n", "no", "0"});
}

Accepted ternary(const std::string& text) {
    return one_of(text, {"try", "maybe"}) ? text : boolean(text);
}

Accepted log_level(const std::string& text) {
    return one_of(text, {"fatal", "error", "warn", "diag", "info", "debug", "trace"});
}

Accepted unload_mode(const std::string& text) { return one_of(text, {"lazy", "now", "none"}); }

Accepted hook_mode(const std::string& text) { return one_of(text, {"none", "reloc", "bistro"}); }

Accepted hook_modes(const std::string& text) {
    for (std::string_view rest = text; !rest.empty(); take(rest, 1)) {
        const std::string item(take(rest, rest.find(',')));
        if (!item.empty() && !hook_mode(item)) return std::nullopt;
    }
    return text;
}

// After a number, UCX reads two characters as the unit, and ignores the rest.
Accepted size(const std::string& text) {
    char* end = nullptr;
    (void)std::strtol(text.c_str(), &end, 10);
    const std::size_t digits = end - text.c_str();
    if (digits == 0) return one_of(text, {"inf", "auto"});
    const Accepted unit =
        one_of(text.substr(digits, 2), {"", "b", "k", "m", "g", "t", "bb", "kb", "mb", "gb", "tb"});
    return unit ? Accepted(text.substr(0, digits) + *unit) : std::nullopt;
}

Accepted duration(const std::string& text) {
    char* end = nullptr;
    (void)std::strtod(text.c_str(), &end);
    const std::size_t digits = end - text.c_str();
    for (const char* unit : {"", "m", "s", "ms", "us", "ns"}) {
        if (digits != 0 && text.substr(digits, 2) == unit) return text.substr(0, digits) + unit;
    }
    return std::nullopt;
}

struct UcxSetting {
    const char* name;
    Accepted (*accept)(const std::string& text);
    bool stops_ucx = true;  // if it is rejected, those after it keep their defaults
};

// In the order in which UCX applies them.
constexpr UcxSetting kUcxSettings[] = {
    {"UCX_MEMTYPE_CACHE", ternary, /*stops_ucx=*/false},
    {"UCX_MEM_LOG_LEVEL", log_level},
    {"UCX_MEM_ALLOC_ALIGN", size},
    {"UCX_MEM_EVENTS", boolean},
    {"UCX_MEM_MMAP_HOOK_MODE", hook_mode},
    {"UCX_MEM_MALLOC_HOOKS", boolean},
    {"UCX_MEM_MALLOC_RELOC", boolean},
    {"UCX_MEM_CUDA_HOOK_MODE", hook_modes},
    {"UCX_MEM_DYNAMIC_MMAP_THRESH", boolean},
    {"UCX_MEM_DLOPEN_PROCESS_RPATH", boolean},
    {"UCX_MEM_MODULE_UNLOAD_PREVENT_MODE", unload_mode},
    {"UCX_MEM_BISTRO_FORCE_FAR_JUMP", boolean},
    {"UCX_MEM_BISTRO_GRACE_DURATION", duration},
};

// As memlocus would show a value that UCX has accepted.
std::string canonical(std::string_view name, const std::string& value) {
    const auto* option = std::ranges::find(config::kOptions, name, &config::Option::name);
    const std::optional<config::Value> parsed = option->type.parse(trimmed(value));
    return parsed ? parsed->text : value;
}

std::string in_quotes(const std::string& text) { return '"' + text + '"'; }

class Comparison {
  public:
    Comparison() {
        config::for_each_file([this](const char* path) {
            const std::vector<UcxAssignment> more = read_as_ucx(path);
            lines_.insert(lines_.end(), more.begin(), more.end());
        });
        for (const UcxSetting& setting : kUcxSettings) {
            const char* value = std::getenv(setting.name);
            if (value != nullptr) lines_.push_back({"environment", setting.name, value});
        }
    }

    // Call this in the order of kUcxSettings.
    void compare_shared(const mlc_setting_t& ours, const UcxSetting& rule) {
        const auto is_applied = [&ours](const UcxAssignment& line) {
            return line.name == ours.name && !line.is_skipped;
        };
        const bool misses_ours = ours.source != std::string_view("default") &&
                                 std::ranges::none_of(lines_, [&](const UcxAssignment& line) {
                                     return line.source == ours.source && is_applied(line);
                                 });
        if (misses_ours) add(ours.source, ours, why_missed(ours));

        const auto theirs = std::find_if(lines_.rbegin(), lines_.rend(), is_applied);
        if (theirs == lines_.rend()) return;
        const Accepted value = rule.accept(theirs->value);
        if (first_rejected_ != nullptr) {
            add(theirs->source, ours,
                std::string("UCX keeps its default, because it rejects ") + first_rejected_);
        } else if (!value) {
            if (rule.stops_ucx) first_rejected_ = rule.name;
            add(theirs->source, ours,
                "UCX rejects the value " + in_quotes(theirs->value) + ", and keeps its default" +
                    (theirs->is_continuation ? "; it reads an indented line as a new value" : ""));
        } else if (!misses_ours && canonical(ours.name, *value) != ours.value) {
            add(theirs->source, ours,
                "UCX uses " + in_quotes(*value) + ", and memlocus uses " + in_quotes(ours.value));
        }
    }

    // UCX has no use for this setting, but its line can spoil the one above.
    void compare_own(const mlc_setting_t& ours) {
        const UcxAssignment* line = line_at(ours.source);
        if (line != nullptr && line->is_continuation && !line->name.starts_with("MEMLOCUS_")) {
            add(ours.source, ours, why_missed(ours));
        }
    }

    std::vector<UcxDifference> finish() { return std::move(differences_); }

  private:
    const UcxAssignment* line_at(std::string_view source) const {
        const auto line = std::ranges::find(lines_, source, &UcxAssignment::source);
        return line == lines_.end() || source == "environment" ? nullptr : &*line;
    }

    std::string why_missed(const mlc_setting_t& ours) const {
        const UcxAssignment* line = line_at(ours.source);
        if (line == nullptr) return "UCX finds no such setting here";
        if (line->is_continuation) {
            return "the line is indented, so UCX reads it as a new value of " + line->name;
        }
        if (line->is_skipped) return "UCX skips this section on this machine";
        return "UCX reads the name as " + in_quotes(line->name) + ", and ignores the line";
    }

    void add(const std::string& source, const mlc_setting_t& setting, const std::string& reason) {
        differences_.push_back({source, setting.name, reason});
    }

    std::vector<UcxAssignment> lines_;  // later ones win
    const char* first_rejected_ = nullptr;
    std::vector<UcxDifference> differences_;
};

}  // namespace

std::vector<UcxDifference> find_ucx_differences(std::span<const mlc_setting_t> settings) {
    Comparison comparison;
    for (const UcxSetting& rule : kUcxSettings) {
        const auto ours =
            std::ranges::find(settings, std::string_view(rule.name), &mlc_setting_t::name);
        if (ours != settings.end()) comparison.compare_shared(*ours, rule);
    }
    for (const mlc_setting_t& ours : settings) {
        if (has_prefix(ours.name, "MEMLOCUS_")) comparison.compare_own(ours);
    }
    return comparison.finish();
}

}  // namespace mlc::tools
