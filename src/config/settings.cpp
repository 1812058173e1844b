#include "config/settings.hpp"

#include <cstdarg>
#include <cstdio>

#include "base/assert.hpp"
#include "base/strings.hpp"
#include "config/conf_section.hpp"
#include "config/conf_syntax.hpp"

namespace mlc::config {
namespace {

// The precision with which a message quotes the user's text.
int quoted_length(std::string_view text) {
    return static_cast<int>(std::min<std::size_t>(text.size(), 60));
}

std::optional<std::size_t> index_of(std::string_view name) {
    for (std::size_t index = 0; index < std::size(kOptions); ++index) {
        if (equal_in_any_case(name, kOptions[index].name)) return index;
    }
    return std::nullopt;
}

// A stored ucx.conf may hold these. They have no effect, and are no mistake.
bool is_retired(std::string_view name) {
    return equal_in_any_case(name, "MEMLOCUS_ZERO_COPY_ALL_RANKS");
}

}  // namespace

Settings::Settings() {
    for (std::size_t index = 0; index < std::size(kOptions); ++index) {
        assign(index, kOptions[index].default_value, "default");
        MLC_ASSERT(!rows_[index].bad);
    }
}

void Settings::read_file(std::string_view text, const char* path, const MachineInfo& machine) {
    if (text.find('\0') != text.npos) {
        return note("%s is ignored: it is not text, or is UTF-16; save it as UTF-8", path);
    }
    Section section(machine);
    for_each_line(text, [&](const Line& line) {
        const bool assignment = line.kind == Line::Kind::kAssignment;
        if (line.kind == Line::Kind::kSection) return section.enter(line.name);
        if (section.match() == Section::Match::kExcluded) return;
        if (assignment && Section::is_filter(line.name)) {
            const bool is_free_text = equal_in_any_case(line.name, "Product name");
            return section.add_filter(
                line.name, unquoted(is_free_text ? line.value : before_comment(line.value)));
        }

        Source source;
        std::snprintf(source, sizeof source, "%.1000s:%u", path, line.number);
        const std::optional<std::size_t> index = find(line.name, source);
        if (index && section.match() == Section::Match::kUndecided) {
            const std::string_view filter = section.undecided_filter();
            note(
                "%s: %s is not applied: cannot tell whether its section's \"%.*s\" fits this "
                "machine",
                source, kOptions[*index].name, quoted_length(filter), filter.data());
        } else if (index && assignment) {
            const bool is_free_text = &kOptions[*index].type == &kPath;
            assign(*index, is_free_text ? line.value : before_comment(line.value), source);
        } else if (index) {
            reject(*index, line.value, source);
        } else if (line.kind == Line::Kind::kTooLong) {
            note("%s: line ignored: it is longer than %zu bytes", source, kMaxLineLength);
        } else if (!assignment || line.name.find_first_of(" \t") != line.name.npos) {
            note("%s: line ignored: expected NAME=VALUE or [section]", source);
        }
    });
}

void Settings::read_environment(const char* const* variables) {
    for (; variables != nullptr && *variables != nullptr; ++variables) {
        std::string_view text = *variables;
        if (!has_prefix(text, "UCX_") && !has_prefix(text, "MEMLOCUS_")) continue;
        const std::string_view name = take(text, text.find('='));
        take(text, 1);
        if (const auto index = find(name, "environment")) assign(*index, text, "environment");
    }
}

std::optional<std::size_t> Settings::find(std::string_view name, const char* source) {
    const std::optional<std::size_t> index = index_of(name);
    if (std::string_view rest = name; !index && !is_retired(name) && skip(rest, "MEMLOCUS_")) {
        note("%s: %.*s is not a setting; `memlocus info` lists them", source, quoted_length(name),
             name.data());
    }
    return index;
}

void Settings::assign(std::size_t index, std::string_view text, const char* source) {
    const std::optional<Value> value = kOptions[index].type.parse(unquoted(text));
    if (!value) return reject(index, text, source);
    store(index, *value, source);
    rows_[index].bad = false;
}

void Settings::reject(std::size_t index, std::string_view text, const char* source) {
    const Option& option = kOptions[index];
    const std::optional<Value> safe = option.type.parse(option.safe_value);
    MLC_ASSERT(safe.has_value());
    store(index, safe.value_or(Value{}), source);
    Row& row = rows_[index];
    row.bad = true;
    const int length = quoted_length(text);
    std::snprintf(row.given, sizeof row.given, "%.*s%s", length, text.data(),
                  static_cast<std::size_t>(length) < text.size() ? "..." : "");
}

void Settings::store(std::size_t index, const Value& value, const char* source) {
    kOptions[index].store(options_, value.number);
    rows_[index].value = value;
    std::snprintf(rows_[index].source, sizeof(Source), "%s", source);
}

void Settings::note(const char* pattern, ...) {
    if (note_count_++ >= kMaxNotes) return;
    va_list arguments;
    va_start(arguments, pattern);
    std::vsnprintf(notes_[note_count_ - 1], sizeof(Message), pattern, arguments);
    va_end(arguments);
}

std::optional<mlc_setting_t> Settings::setting(std::size_t index) const {
    if (index >= std::size(kOptions)) return std::nullopt;
    const Option& option = kOptions[index];
    return mlc_setting_t{.struct_size = sizeof(mlc_setting_t),
                         .name = option.name,
                         .value = rows_[index].value.text,
                         .source = rows_[index].source,
                         .default_value = option.default_value,
                         .allowed = option.type.allowed,
                         .help = option.help};
}

void Settings::for_each_warning(FunctionRef<void(const char*)> visit) const {
    Message message;
    for (std::size_t index = 0; index < std::size(kOptions); ++index) {
        const Row& row = rows_[index];
        if (!row.bad) continue;
        std::snprintf(message, sizeof message,
                      "%.500s: %s cannot be \"%s\" (allowed: %s); using %s", row.source,
                      kOptions[index].name, row.given, kOptions[index].type.allowed,
                      row.value.text);
        visit(message);
    }
    for (std::size_t index = 0; index < std::min(note_count_, kMaxNotes); ++index) {
        visit(notes_[index]);
    }
    if (note_count_ > kMaxNotes) {
        std::snprintf(message, sizeof message, "%zu more warnings about settings are not shown",
                      note_count_ - kMaxNotes);
        visit(message);
    }
}

}  // namespace mlc::config
