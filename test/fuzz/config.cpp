// The input is a ucx.conf file, and then an environment with a variable on each line.
#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "fuzz/fuzz.hpp"

namespace mlc::fuzz {
namespace {

using config::Settings;

constexpr config::MachineInfo kMachine{"AMD", "Genoa", "box"};

Settings from_file(std::string_view text) {
    Settings settings;
    settings.read_file(text, "ucx.conf", kMachine);
    return settings;
}

std::string printed(const Settings& settings) {
    std::string text;
    for (std::size_t index = 0; const auto setting = settings.setting(index); ++index) {
        text.append(setting->name).append("=").append(setting->value).append("\n");
    }
    return text;
}

std::size_t warnings_of(const Settings& settings) {
    std::size_t count = 0;
    settings.for_each_warning([&](const char* warning) { count += std::strlen(warning) != 0; });
    return count;
}

void check(const Settings& settings) {
    require(warnings_of(settings) <= std::size(config::kOptions) + Settings::kMaxNotes + 1,
            "warnings are bounded");
    const Settings again = from_file(printed(settings));
    require(warnings_of(again) == 0, "the values in force are valid");
    require(again.options() == settings.options(), "the values shown are the values in force");
    require(printed(again) == printed(settings), "the values shown are canonical");
}

void check_file(const std::string& text) {
    const Settings settings = from_file(text);
    check(settings);

    std::string windows;
    for (const char character : text) {
        windows += character == '\n' ? std::string("\r\n") : std::string(1, character);
    }
    require(printed(from_file(windows)) == printed(settings), "line endings do not matter");

    if (text.find('\0') != std::string::npos) {
        require(printed(settings) == printed(Settings()), "a binary file sets nothing");
        return;
    }
    const Settings overridden = from_file(text + "\n[a]\n[b]\nUCX_MEM_LOG_LEVEL=diag");
    require(overridden.options().log_level == MLC_LOG_DIAG, "nothing affects a later section");
}

void check_environment(std::string text) {
    std::replace(text.begin(), text.end(), '\n', '\0');
    std::vector<const char*> variables;
    for (std::size_t at = 0; at < text.size(); at += std::strlen(&text[at]) + 1) {
        variables.push_back(&text[at]);
    }
    variables.push_back("UCX_MEM_LOG_LEVEL=diag");
    variables.push_back(nullptr);
    Settings settings;
    settings.read_environment(variables.data());
    check(settings);
    require(settings.options().log_level == MLC_LOG_DIAG, "nothing affects a later variable");
}

}  // namespace
}  // namespace mlc::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string text(data, data + size);
    mlc::fuzz::check_file(text);
    mlc::fuzz::check_environment(text);
    return 0;
}
