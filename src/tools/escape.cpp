#include "tools/escape.hpp"

#include <bit>
#include <cstdio>
#include <optional>

namespace mlc::tools {
namespace {

struct Character {
    std::string_view bytes;
    std::optional<char32_t> code;  // nothing for a single byte that starts no valid character
};

Character first_character(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    const std::size_t length = std::countl_one(lead);
    if (length == 0) return {text.substr(0, 1), lead};

    const Character invalid{text.substr(0, 1), std::nullopt};
    if (length < 2 || length > 4 || length > text.size()) return invalid;
    char32_t code = lead & (0x7fU >> length);
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xc0) != 0x80) return invalid;
        code = code << 6 | (next & 0x3f);
    }
    constexpr char32_t kLeastByLength[] = {0, 0, 0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < kLeastByLength[length] || surrogate || code > 0x10ffff) return invalid;
    return {text.substr(0, length), code};
}

// C0, DEL and C1, and the characters that break a line or turn its direction.
bool is_control(char32_t code) {
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

std::string hex(unsigned value, int digits) {
    char text[9];
    std::snprintf(text, sizeof text, "%0*x", digits, value);
    return text;
}

template <class Spell>
std::string respelled(std::string_view bytes, Spell spell) {
    std::string result;
    while (!bytes.empty()) {
        const Character character = first_character(bytes);
        result += spell(character);
        bytes.remove_prefix(character.bytes.size());
    }
    return result;
}

}  // namespace

std::string printable(std::string_view bytes) {
    return respelled(bytes, [](const Character& character) {
        if (character.code && !is_control(*character.code)) return std::string(character.bytes);
        std::string escaped;
        for (const char byte : character.bytes) {
            escaped.append("\\x").append(hex(static_cast<unsigned char>(byte), 2));
        }
        return escaped;
    });
}

std::string json_string(std::string_view bytes) {
    const auto spell = [](const Character& character) -> std::string {
        if (!character.code) return "\\ufffd";
        if (*character.code == '"') return "\\\"";
        if (*character.code == '\\') return "\\\\";
        if (is_control(*character.code)) return std::string("\\u").append(hex(*character.code, 4));
        return std::string(character.bytes);
    };
    return std::string("\"").append(respelled(bytes, spell)).append("\"");
}

}  // namespace mlc::tools
