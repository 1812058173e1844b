// The kinds of value that an option can take, spelled as UCX spells them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace mlc::config {

struct Value {
    std::uint64_t number = 0;  // what goes into the option's field
    char text[256] = {};       // the canonical spelling
};

struct Type {
    const char* allowed;
    std::optional<Value> (*parse)(std::string_view text);  // which is trimmed and unquoted
};

extern const Type kBoolean;
extern const Type kTernary;     // "try" counts as yes
extern const Type kHookMode;    // mlc_hooks_t bits
extern const Type kHookModes;   // a list of those
extern const Type kLogLevel;    // mlc_log_level_t
extern const Type kUnloadMode;  // has no number
extern const Type kDuration;    // has no number
extern const Type kSize;        // bytes
extern const Type kReport;      // Options::Report
extern const Type kPath;        // has no number, and keeps its letter case
extern const Type kText;        // likewise

}  // namespace mlc::config
