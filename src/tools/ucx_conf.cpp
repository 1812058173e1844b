#include "tools/ucx_conf.hpp"

#include <fnmatch.h>

#include <filesystem>
#include <fstream>
#include <string_view>

#include "base/strings.hpp"
#include "config/machine_info.hpp"
#include "config/sources.hpp"

namespace mlc::tools {
namespace {

// UCX takes the rest of a longer line for a new line, and cuts a longer section name short.
constexpr std::size_t kMaxLineLength = 199;
constexpr std::size_t kMaxSectionLength = 49;
constexpr std::string_view kSpaces = " \t\n\v\f\r";

std::string_view without_spaces(std::string_view text) {
    take(text, text.find_first_not_of(kSpaces));
    return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// Within a line, only a ';' after a space starts a comment.
std::string_view without_comment(std::string_view text) {
    for (std::size_t at = 1; at < text.size(); ++at) {
        if (text[at] == ';' && kSpaces.find(text[at - 1]) != text.npos) return text.substr(0, at);
    }
    return text;
}

// A filter that memlocus cannot judge counts as one that does not fit.
bool excludes_this_machine(const UcxAssignment& line) {
    static const config::MachineInfo machine = config::MachineInfo::detect();
    const auto differs = [&line](const char* filter, const char* actual) {
        return line.name == filter &&
               (actual == nullptr || fnmatch(line.value.c_str(), actual, FNM_CASEFOLD) != 0);
    };
    return differs("CPU vendor", machine.cpu_vendor) || differs("CPU model", machine.cpu_model) ||
           differs("Product name", machine.product_name);
}

class Reader {
  public:
    void read_line(std::string_view line, const std::string& source) {
        const std::string_view text = without_spaces(line);
        if (text.empty() || text.front() == ';' || text.front() == '#') return;
        if (!last_name_.empty() && text.data() != line.data()) {
            return add({source, last_name_, std::string(text), /*is_continuation=*/true});
        }

        std::string_view rest = without_comment(text);
        if (skip(rest, "[")) {
            const std::size_t end = rest.find(']');
            if (end == rest.npos) return;
            section_ = rest.substr(0, std::min(end, kMaxSectionLength));
            last_name_.clear();
        } else if (const std::size_t end = rest.find_first_of("=:"); end != rest.npos) {
            last_name_ = without_spaces(rest.substr(0, end));
            add({source, last_name_, std::string(without_spaces(rest.substr(end + 1)))});
        }
    }

    std::vector<UcxAssignment> finish() { return std::move(assignments_); }

  private:
    // UCX notices a new section only at an assignment, and only by its name.
    void add(UcxAssignment line) {
        const bool was_skipping =
            section_ == last_section_ && !assignments_.empty() && assignments_.back().is_skipped;
        line.is_skipped = was_skipping || excludes_this_machine(line);
        last_section_ = section_;
        assignments_.push_back(std::move(line));
    }

    std::string section_;
    std::string last_section_;  // of the last assignment
    std::string last_name_;
    std::vector<UcxAssignment> assignments_;
};

}  // namespace

std::vector<UcxAssignment> read_as_ucx(const std::string& path) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored) ||
        std::filesystem::file_size(path, ignored) > config::kMaxFileSize) {
        return {};
    }
    std::ifstream file(path);
    Reader reader;
    unsigned number = 1;
    for (bool is_first = true; file.peek() != EOF; is_first = false) {
        const std::string source = path + ":" + std::to_string(number);
        std::string line;
        for (char letter = 0; letter != '\n' && line.size() < kMaxLineLength && file.get(letter);) {
            line += letter;
            if (letter == '\n' || (letter == '\r' && file.peek() != '\n')) ++number;
        }
        std::string_view text(line.data(), std::min(line.find('\0'), line.size()));
        if (is_first) skip(text, "\xef\xbb\xbf");
        reader.read_line(text, source);
    }
    return reader.finish();
}

}  // namespace mlc::tools
