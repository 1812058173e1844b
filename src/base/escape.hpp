// Names, paths and settings may hold any bytes. These functions make them safe to show.
// Header-only, because the command uses them too.
#pragma once

#include <bit>
#include <optional>
#include <string_view>

#include "base/function_ref.hpp"

namespace mlc::escape {

using Sink = FunctionRef<void(std::string_view)>;

struct Character {
    std::string_view bytes;
    std::optional<char32_t> code;  // nothing for a single byte that starts no valid character

    // C0, DEL and C1, and the characters that break a line or change the direction of text.
    bool is_control() const {
        const char32_t c = code.value_or(0);
        return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
               (c >= 0x2066 && c <= 0x2069);
    }
};

inline Character first_character(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    const std::size_t length = std::countl_one(lead);
    if (length == 0) return {{text.data(), 1}, lead};

    const Character invalid{{text.data(), 1}, std::nullopt};
    if (length < 2 || length > 4 || length > text.size()) return invalid;
    char32_t code = lead & (0x7fU >> length);
    for (std::size_t i = 1; i < length; ++i) {
        if ((text[i] & 0xc0) != 0x80) return invalid;
        code = code << 6 | (text[i] & 0x3f);
    }
    constexpr char32_t kLeastByLength[] = {0, 0, 0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < kLeastByLength[length] || surrogate || code > 0x10ffff) return invalid;
    return {{text.data(), length}, code};
}

inline void for_each_character(std::string_view text, FunctionRef<void(const Character&)> visit) {
    while (!text.empty()) {
        const Character character = first_character(text);
        visit(character);
        text.remove_prefix(character.bytes.size());
    }
}

// The digit for the lowest four bits.
inline char hex_digit(unsigned bits) { return "0123456789abcdef"[bits & 0xf]; }

// For a terminal: control characters and bytes that are not UTF-8 become \xNN.
inline void printable(std::string_view text, Sink put) {
    for_each_character(text, [&](const Character& character) {
        if (!character.is_control()) return put(character.bytes);
        for (const char byte : character.bytes) {
            const auto bits = static_cast<unsigned char>(byte);
            const char escaped[] = {'\\', 'x', hex_digit(bits >> 4), hex_digit(bits)};
            put({escaped, sizeof escaped});
        }
    });
}

// A JSON string, with its quotes. Control characters become \uNNNN, and bytes that are not UTF-8
// become U+FFFD.
inline void json_string(std::string_view text, Sink put) {
    put("\"");
    for_each_character(text, [&](const Character& character) {
        if (character.bytes == "\"" || character.bytes == "\\") put("\\");
        if (!character.is_control()) return put(character.bytes);
        const char32_t code = character.code.value_or(0xfffd);
        const char escaped[] = {
            '\\',           'u', hex_digit(code >> 12), hex_digit(code >> 8), hex_digit(code >> 4),
            hex_digit(code)};
        put({escaped, sizeof escaped});
    });
    put("\"");
}

}  // namespace mlc::escape
