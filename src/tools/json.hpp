#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mlc::tools {

// A JSON value, held as its indented text.
class Json {
  public:
    using Member = std::pair<std::string_view, Json>;

    static Json string(const char* bytes);  // null for a null pointer
    static Json number(std::int64_t value);
    static Json array(const std::vector<Json>& items);
    static Json object(const std::vector<Member>& members);

    const std::string& text() const { return text_; }

  private:
    explicit Json(std::string text) : text_(std::move(text)) {}

    // Puts each part on a line of its own, one level deeper than the brackets.
    static Json enclose(char open, const std::vector<Json>& parts, char close);

    std::string text_;
};

}  // namespace mlc::tools
