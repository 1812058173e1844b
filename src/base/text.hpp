#pragma once

#include <cstdarg>
#include <cstdio>

namespace mlc {

// A short message that needs no heap: why something was refused, or runs slower. Longer ones are
// cut off.
class Text {
  public:
    [[gnu::format(printf, 1, 2)]] static Text format(const char* pattern, ...) {
        Text text;
        va_list arguments;
        va_start(arguments, pattern);
        std::vsnprintf(text.characters_, sizeof text.characters_, pattern, arguments);
        va_end(arguments);
        return text;
    }

    const char* c_str() const { return characters_; }
    bool empty() const { return characters_[0] == '\0'; }

  private:
    char characters_[256] = {};
};

}  // namespace mlc
