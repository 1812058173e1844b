#pragma once

#include <string_view>

#include "config/machine_info.hpp"

namespace mlc::config {

// Whether the lines of a ucx.conf section are meant for this machine. As in UCX, a filter is a
// shell pattern in any letter case, applies to the lines after it, and must hold along with the
// section's other filters.
class Section {
  public:
    enum class Match { kApplies, kUndecided, kExcluded };

    explicit Section(const MachineInfo& machine) : machine_(machine) {}

    // A header that repeats the current one continues its section.
    void enter(std::string_view header);

    // A filter's name has spaces, and a variable's never does. An unknown filter gives kUndecided.
    static bool is_filter(std::string_view name);
    void add_filter(std::string_view filter, std::string_view pattern);

    Match match() const { return match_; }
    std::string_view undecided_filter() const { return undecided_filter_; }

  private:
    const char* actual_value(std::string_view filter) const;

    const MachineInfo& machine_;
    std::string_view header_;
    std::string_view undecided_filter_;
    Match match_ = Match::kApplies;
};

}  // namespace mlc::config
