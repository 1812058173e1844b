#include "config/conf_syntax.hpp"

#include "base/strings.hpp"

namespace mlc::config {
namespace {

// A line ends with LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
    const std::string_view line = take(text, text.find_first_of("\r\n"));
    if (!skip(text, "\r\n")) take(text, 1);
    return line;
}

std::string_view without_comment(std::string_view line) {
    char open_quote = '\0';
    const auto* comment = std::ranges::find_if(line, [&open_quote](char character) {
        if (open_quote == '\0' && is_quote(character)) {
            open_quote = character;
        } else if (character == open_quote) {
            open_quote = '\0';
        }
        return open_quote == '\0' && (character == '#' || character == ';');
    });
    return trimmed({line.begin(), comment});
}

Line parse(std::string_view text, unsigned number, bool too_long) {
    if (skip(text, "export ") || skip(text, "export\t")) text = trimmed(text);

    std::string_view rest = text;
    if (!too_long && text.starts_with('[') && text.ends_with(']')) {
        return {Line::Kind::kSection, number, text, {}};
    }
    const std::string_view name = unquoted(take(rest, rest.find_first_of("=:")));
    if (!too_long && !name.empty() && !take(rest, 1).empty()) {
        return {Line::Kind::kAssignment, number, name, trimmed(rest)};
    }
    rest = text;
    return {too_long ? Line::Kind::kTooLong : Line::Kind::kMalformed, number,
            take(rest, rest.find_first_of("=: \t")), text};
}

}  // namespace

void for_each_line(std::string_view text, FunctionRef<void(const Line&)> visit) {
    for (unsigned number = 1; !text.empty(); ++number) {
        const std::string_view line = take_line(text);
        const std::string_view content = without_comment(line);
        if (!content.empty()) visit(parse(content, number, line.size() > kMaxLineLength));
    }
}

}  // namespace mlc::config
