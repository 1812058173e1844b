#include "tools/json.hpp"

#include "tools/escape.hpp"

namespace mlc::tools {

Json Json::string(const char* bytes) {
    return Json(bytes != nullptr ? json_string(bytes) : "null");
}

Json Json::number(std::int64_t value) { return Json(std::to_string(value)); }

Json Json::array(const std::vector<Json>& items) { return enclose('[', items, ']'); }

Json Json::object(const std::vector<Member>& members) {
    std::vector<Json> parts;
    parts.reserve(members.size());
    for (const auto& [name, value] : members) {
        parts.push_back(Json(json_string(name) + ": " + value.text_));
    }
    return enclose('{', parts, '}');
}

Json Json::enclose(char open, const std::vector<Json>& parts, char close) {
    std::string text(1, open);
    for (const Json& part : parts) {
        text += &part == parts.data() ? "\n  " : ",\n  ";
        for (const char character : part.text_) {
            text += character;
            if (character == '\n') text += "  ";  // never inside a string, where it is escaped
        }
    }
    if (!parts.empty()) text += '\n';
    return Json(text + close);
}

}  // namespace mlc::tools
