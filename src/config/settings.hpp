// Merges the sources; a later one overrides an earlier one. It makes no system call and prints
// nothing: warnings wait until every source has been read, because the log level is among the
// settings and because a bad value that is overridden needs no warning.
#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <string_view>

#include "base/function_ref.hpp"
#include "config/machine_info.hpp"
#include "config/option_table.hpp"

namespace mlc::config {

class Settings {
  public:
    // Warnings about bad values do not count towards this limit.
    static constexpr std::size_t kMaxNotes = 8;

    Settings();

    void read_file(std::string_view text, const char* path, const MachineInfo& machine);
    void read_environment(const char* const* variables);

    // Keeps a warning for later.
    [[gnu::format(printf, 2, 3)]] void note(const char* pattern, ...);

    const Options& options() const { return options_; }
    std::optional<mlc_setting_t> setting(std::size_t index) const;
    void for_each_warning(FunctionRef<void(const char*)> visit) const;

  private:
    using Message = char[768];
    using Source = char[1024];

    struct Row {
        Value value;
        Source source = {};
        bool bad = false;
        char given[64] = {};  // the start of a bad value
    };

    // The row that `name` sets, if any.
    std::optional<std::size_t> find(std::string_view name, const char* source);
    void assign(std::size_t index, std::string_view text, const char* source);
    void reject(std::size_t index, std::string_view text, const char* source);
    void store(std::size_t index, const Value& value, const char* source);

    Options options_;
    Row rows_[std::size(kOptions)];
    Message notes_[kMaxNotes] = {};
    std::size_t note_count_ = 0;  // also those for which there was no room
};

}  // namespace mlc::config
