#include "config/conf_section.hpp"

#include <fnmatch.h>

#include "base/strings.hpp"

namespace mlc::config {

void Section::enter(std::string_view header) {
    if (header != header_) verdict_ = Verdict::kApplies;
    header_ = header;
}

bool Section::is_filter(std::string_view name) {
    return name.find(' ') != name.npos && name.find('_') == name.npos;
}

const char* Section::fact(std::string_view filter) const {
    if (equal_in_any_case(filter, "CPU vendor")) return machine_.cpu_vendor;
    if (equal_in_any_case(filter, "CPU model")) return machine_.cpu_model;
    if (equal_in_any_case(filter, "Product name")) return machine_.product_name;
    return nullptr;
}

void Section::limit(std::string_view filter, std::string_view pattern) {
    if (verdict_ == Verdict::kExcluded) return;
    char terminated[256] = {};
    const char* actual = fact(filter);
    if (actual == nullptr || pattern.size() >= sizeof terminated) {
        verdict_ = Verdict::kUndecided;
        undecided_filter_ = filter;
        return;
    }
    std::ranges::copy(pattern, terminated);
    if (fnmatch(terminated, actual, FNM_CASEFOLD) != 0) verdict_ = Verdict::kExcluded;
}

}  // namespace mlc::config
