#include "support/needs.hpp"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>
#include <stdexcept>

namespace mlc::test {
namespace {

std::map<std::string, Needs>& declared() {
    static std::map<std::string, Needs> needs_by_fixture;
    return needs_by_fixture;
}

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

Modes current_mode() {
    const std::string setting = variable("UCX_MEM_CUDA_HOOK_MODE");
    if (setting == "none") return kNoHooks;
#ifdef HAVE_ENTRY_PATCHES
    if (setting != "reloc") return kBistro;
#endif
    return kReloc;
}

bool can_run(const std::string& fixture, const Needs& needs) {
    if (fixture.ends_with("Sim") && variable("MLC_GPU") == "yes") return false;
    const std::string version = variable("MLC_SIM_VERSION");
    if (!version.empty() && std::stoi(version) < needs.driver_version) return false;
    return (needs.modes & current_mode()) != 0;
}

bool matches_any(const std::string& patterns, const std::string& test) {
    std::istringstream list(patterns);
    for (std::string pattern; std::getline(list, pattern, ':');) {
        if (fnmatch(pattern.c_str(), test.c_str(), 0) == 0) return true;
    }
    return false;
}

// The filter is WANTED, WANTED-UNWANTED or -UNWANTED.
bool is_selected(const std::string& test) {
    const std::string& filter = testing::GTEST_FLAG(filter);
    const std::size_t dash = filter.find('-');
    if (dash != std::string::npos && matches_any(filter.substr(dash + 1), test)) return false;
    return dash == 0 || matches_any(filter.substr(0, dash), test);
}

// A test that is registered at run time may have a name with the filter's separators in it.
std::string pattern_for(std::string test) {
    std::ranges::replace(test, '-', '?');
    std::ranges::replace(test, ':', '?');
    return test;
}

// GoogleTest calls the suite of a parameterised fixture "Prefix/Fixture".
std::string fixture_of(const std::string& suite) { return suite.substr(suite.find('/') + 1); }

}  // namespace

bool declare_needs(const char* fixture, const Needs& needs) {
    return declared().emplace(fixture, needs).second;
}

std::vector<std::string> filter_for_each_process() {
    const testing::UnitTest& all = *testing::UnitTest::GetInstance();
    std::map<std::string, Needs> unused = declared();
    std::map<std::string, std::string> filters;  // by the fixture that owns the process, or ""
    for (int index = 0; index < all.total_test_suite_count(); ++index) {
        const testing::TestSuite& suite = *all.GetTestSuite(index);
        const std::string fixture = fixture_of(suite.name());
        const Needs needs = declared()[fixture];
        unused.erase(fixture);
        if (!can_run(fixture, needs)) continue;
        for (int test = 0; test < suite.total_test_count(); ++test) {
            const auto name = std::string(suite.name()) + "." + suite.GetTestInfo(test)->name();
            if (is_selected(name))
                filters[needs.own_process ? fixture : ""] += pattern_for(name) + ":";
        }
    }
    if (!unused.empty()) {
        throw std::runtime_error("FIXTURE_NEEDS names " + unused.begin()->first +
                                 ", which has no tests");
    }

    std::vector<std::string> result;
    for (const auto& [owner, filter] : filters) result.push_back(filter);
    return result;
}

}  // namespace mlc::test
