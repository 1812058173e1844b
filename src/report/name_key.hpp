#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "base/escape.hpp"
#include "report/report_data.hpp"

namespace mlc::report {

// A name as a JSON key. A byte that is not UTF-8 becomes U+FFFD. With `spells_bytes`, its two hex
// digits follow, and U+FFFD itself is spelled so too; then no other name has the same key.
class NameKey {
  public:
    NameKey(const Name& name, bool spells_bytes) {
        constexpr std::string_view kReplacement = "\xef\xbf\xbd";
        char* end = text_.data();
        escape::for_each_character(name.data(), [&](const escape::Character& character) {
            const bool is_plain =
                character.code && !(spells_bytes && character.bytes == kReplacement);
            for (const char byte : character.bytes) {
                if (is_plain) {
                    *end++ = byte;
                    continue;
                }
                end = std::copy(kReplacement.begin(), kReplacement.end(), end);
                if (!spells_bytes) continue;
                const auto bits = static_cast<unsigned char>(byte);
                *end++ = escape::hex_digit(bits >> 4);
                *end++ = escape::hex_digit(bits);
            }
        });
    }

    const char* c_str() const { return text_.data(); }
    bool operator==(const NameKey&) const = default;

  private:
    std::array<char, 5 * sizeof(Name)> text_{};
};

// Calls `write(key, row)` for rows with a `name`. Bytes are spelled only if keys would repeat.
template <class Row, class Write>
void for_each_with_key(std::span<const Row> rows, const Write& write) {
    const bool would_repeat = std::ranges::any_of(rows, [&](const Row& row) {
        const NameKey key(row.name, false);
        return std::any_of(rows.data(), &row,
                           [&](const Row& earlier) { return NameKey(earlier.name, false) == key; });
    });
    for (const Row& row : rows) write(NameKey(row.name, would_repeat).c_str(), row);
}

}  // namespace mlc::report
