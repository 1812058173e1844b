// What string_view lacks, or has only in a form that throws. None of it depends on the locale.
#pragma once

#include <algorithm>
#include <string_view>

namespace mlc {

constexpr char lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

constexpr bool equal_in_any_case(std::string_view left, std::string_view right) {
    return std::ranges::equal(left, right, {}, lower_case, lower_case);
}

// starts_with goes through substr, whose throw only the optimiser removes.
constexpr bool has_prefix(std::string_view text, std::string_view prefix) {
    return text.rfind(prefix, 0) == 0;
}

// What follows the last slash.
constexpr std::string_view file_name(std::string_view path) {
    path.remove_prefix(path.rfind('/') + 1);
    return path;
}

// Removes and returns the first `count` characters, or all if there are fewer.
constexpr std::string_view take(std::string_view& text, std::size_t count) {
    const std::string_view head(text.data(), std::min(count, text.size()));
    text.remove_prefix(head.size());
    return head;
}

// Removes `prefix`, in any letter case, if the text starts with it.
constexpr bool skip(std::string_view& text, std::string_view prefix) {
    std::string_view rest = text;
    if (!equal_in_any_case(take(rest, prefix.size()), prefix)) return false;
    text = rest;
    return true;
}

// Blanks include the no-break spaces and byte-order marks that pasting and `cat` leave behind.
constexpr std::string_view trimmed(std::string_view text) {
    constexpr std::string_view kBlanks[] = {" ", "\t", "\r", "\n", "\xc2\xa0", "\xef\xbb\xbf"};
    for (std::size_t before = 0; before != text.size();) {
        before = text.size();
        for (const std::string_view blank : kBlanks) {
            if (has_prefix(text, blank)) text.remove_prefix(blank.size());
            if (text.ends_with(blank)) text.remove_suffix(blank.size());
        }
    }
    return text;
}

constexpr bool is_quote(char character) { return character == '"' || character == '\''; }

// Without the blanks and one pair of quotes around it.
constexpr std::string_view unquoted(std::string_view text) {
    text = trimmed(text);
    if (text.size() < 2 || !is_quote(text.front()) || text.back() != text.front()) return text;
    return trimmed({text.data() + 1, text.size() - 2});
}

}  // namespace mlc
