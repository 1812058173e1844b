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

bool starts_comment(char character) { return character == '#' || character == ';'; }

// A comment starts the line, or follows a blank or a closing quote. An apostrophe within a word
// opens no quotation.
std::string_view without_comment(std::string_view line) {
    line = trimmed(line);
    char open_quote = '\0';
    bool after_quote = false;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const std::string_view before(line.data(), at);
        const bool after_blank = before.empty() || before.ends_with(' ') ||
                                 before.ends_with('\t') || before.ends_with("\xc2\xa0");
        const char character = line[at];
        if (open_quote == '\0' && starts_comment(character) && (after_blank || after_quote)) {
            return trimmed(before);
        }
        after_quote = open_quote != '\0' && character == open_quote;
        if (after_quote) {
            open_quote = '\0';
        } else if (open_quote == '\0' && is_quote(character) &&
                   (after_blank || before.ends_with('=') || before.ends_with(':'))) {
            open_quote = character;
        }
    }
    return line;
}

Line parse(std::string_view text, unsigned number, bool too_long) {
    if (skip(text, "export ") || skip(text, "export\t")) {  // from a shell script
        if (text.ends_with(';')) text.remove_suffix(1);
        text = trimmed(text);
    }
    if (const std::string_view header = before_comment(text);
        !too_long && header.starts_with('[') && (header.ends_with(']') || text.ends_with(']'))) {
        return {Line::Kind::kSection, number, header.ends_with(']') ? header : text, {}};
    }
    std::string_view rest = text;
    const std::string_view name = unquoted(take(rest, rest.find_first_of("=:")));
    if (!too_long && !name.empty() && !take(rest, 1).empty()) {
        return {Line::Kind::kAssignment, number, name, trimmed(rest)};
    }
    rest = text;
    return {too_long ? Line::Kind::kTooLong : Line::Kind::kMalformed, number,
            take(rest, rest.find_first_of("=: \t")), text};
}

}  // namespace

std::string_view before_comment(std::string_view value) {
    if (!value.empty() && is_quote(value.front())) return value;
    return trimmed({value.begin(), std::ranges::find_if(value, starts_comment)});
}

void for_each_line(std::string_view text, FunctionRef<void(const Line&)> visit) {
    for (unsigned number = 1; !text.empty(); ++number) {
        const std::string_view line = take_line(text);
        const std::string_view content = without_comment(line);
        if (!content.empty()) visit(parse(content, number, line.size() > kMaxLineLength));
    }
}

}  // namespace mlc::config
