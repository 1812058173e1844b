#include "config/conf_section.hpp"

#include <fnmatch.h>

#include "base/strings.hpp"

namespace mlc::config {

void Section::enter(std::string_view header) {
    if (header != header_) match_ = Match::kApplies;
    header_ = header;
}

bool Section::is_filter(std::string_view name) {
    return name.find(' ') != name.npos && name.find('_') == name.npos;
}

const char* Section::actual_value(std::string_view filter) const {
    if (equal_in_any_case(filter, "CPU vendor")) return machine_.cpu_vendor;
    if (equal_in_any_case(filter, "CPU model")) return machine_.cpu_model;
    if (equal_in_any_case(filter, "Product name")) return machine_.product_name;
    return nullptr;
}

void Section::add_filter(std::string_view filter, std::string_view pattern) {
    if (match_ == Match::kExcluded) return;
    char terminated[256] = {};
    const char* actual = actual_value(filter);
    if (actual == nullptr || pattern.size() >= sizeof terminated) {
        match_ = Match::kUndecided;
        undecided_filter_ = filter;
        return;
    }
    std::ranges::copy(pattern, terminated);
    if (fnmatch(terminated, actual, FNM_CASEFOLD) != 0) match_ = Match::kExcluded;
}

}  // namespace mlc::config
