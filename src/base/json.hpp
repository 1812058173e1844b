// Writes JSON from left to right. Header-only, because the command uses it too.
//
//     json.object([&] {
//         json.key("mode").string("bistro");
//         json.key("ranks").array([&] { for (int rank : ranks) json.number(rank); });
//     });
#pragma once

#include <concepts>
#include <cstdio>
#include <string_view>
#include <utility>

#include "base/escape.hpp"

namespace mlc {

enum class JsonLayout { kOneLine, kIndented };

// `Output` has append(std::string_view), as std::string does.
template <class Output>
class JsonWriter {
  public:
    explicit JsonWriter(Output& output, JsonLayout layout = JsonLayout::kOneLine)
        : output_(output), layout_(layout) {}

    // Starts a member of an object. Exactly one value must follow.
    JsonWriter& key(const char* name) {
        string(name);
        append(": ");
        after_key_ = true;
        return *this;
    }

    // Any bytes are allowed. A null pointer gives null.
    void string(const char* text) {
        if (text == nullptr) return raw("null");
        begin_value();
        escape::json_string(text, [&](std::string_view piece) { append(piece); });
    }

    template <std::integral Number>
    void number(Number value) {
        char digits[24];
        if constexpr (std::signed_integral<Number>) {
            std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(value));
        } else {
            std::snprintf(digits, sizeof digits, "%llu", static_cast<unsigned long long>(value));
        }
        raw(digits);
    }

    void boolean(bool value) { raw(value ? "true" : "false"); }

    // A value that is valid JSON already, such as a number with a fraction.
    void raw(std::string_view text) {
        begin_value();
        append(text);
    }

    void object(FunctionRef<void()> write_members) { nest("{", write_members, "}"); }
    void array(FunctionRef<void()> write_items) { nest("[", write_items, "]"); }

  private:
    void append(std::string_view text) { output_.append(text); }

    void nest(std::string_view open, FunctionRef<void()> write_contents, std::string_view close) {
        raw(open);
        ++depth_;
        is_empty_ = true;
        write_contents();
        --depth_;
        if (!std::exchange(is_empty_, false)) break_line();
        append(close);
    }

    void begin_value() {
        if (std::exchange(after_key_, false) || depth_ == 0) return;
        if (!std::exchange(is_empty_, false)) append(layout_ == JsonLayout::kOneLine ? ", " : ",");
        break_line();
    }

    void break_line() {
        if (layout_ == JsonLayout::kOneLine) return;
        append("\n");
        for (unsigned level = 0; level < depth_; ++level) append("  ");
    }

    Output& output_;
    JsonLayout layout_;
    unsigned depth_ = 0;
    bool is_empty_ = true;  // the innermost open object or array has nothing in it yet
    bool after_key_ = false;
};

}  // namespace mlc
