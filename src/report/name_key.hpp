#pragma once

#include <array>

#include "base/escape.hpp"
#include "report/report_data.hpp"

namespace mlc::report {

// A name as a JSON key, which no other name has. A byte that is not UTF-8 becomes U+FFFD and its
// two hex digits. So do the bytes of U+FFFD itself.
class NameKey {
  public:
    explicit NameKey(const Name& name) {
        constexpr std::string_view kReplacement = "\xef\xbf\xbd";
        char* end = text_.data();
        escape::for_each_character(name.data(), [&](const escape::Character& character) {
            const bool is_plain = character.code && character.bytes != kReplacement;
            for (const char byte : character.bytes) {
                if (is_plain) {
                    *end++ = byte;
                    continue;
                }
                const auto bits = static_cast<unsigned char>(byte);
                end = std::copy(kReplacement.begin(), kReplacement.end(), end);
                *end++ = escape::hex_digit(bits >> 4);
                *end++ = escape::hex_digit(bits);
            }
        });
    }

    const char* c_str() const { return text_.data(); }

  private:
    std::array<char, 5 * sizeof(Name)> text_{};
};

}  // namespace mlc::report
