// A fixture runs every time that its program does, unless it states here what it needs:
//
//     using Events = Api;
//     FIXTURE_NEEDS(Events, .modes = kBistro);
//
// One need is stated by name: a fixture whose name ends in "Sim" runs only on the simulated driver.
#pragma once

#include <string>
#include <vector>

namespace mlc::test {

// Values of UCX_MEM_CUDA_HOOK_MODE. "bistro,reloc" counts as bistro.
enum Modes : unsigned { kBistro = 1, kReloc = 2, kNoHooks = 4 };

struct Needs {
    unsigned modes = kBistro | kReloc | kNoHooks;
    int driver_version = 0;    // the least MLC_SIM_VERSION, such as 13000
    bool own_process = false;  // for tests that change the process for good
};

bool declare_needs(const char* fixture, const Needs& needs);

// Of the tests that --gtest_filter selects, those whose needs this run meets: one filter for each
// process that they take. Throws if needs were declared for a fixture that has no tests.
std::vector<std::string> filter_for_each_process();

}  // namespace mlc::test

#define FIXTURE_NEEDS(fixture, ...)                         \
    [[maybe_unused]] static const bool fixture##_declared = \
        ::mlc::test::declare_needs(#fixture, {__VA_ARGS__})
