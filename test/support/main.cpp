// main() for every GoogleTest program. Results are printed as TAP, which test/run adds up.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <string>

#include "support/needs.hpp"

namespace {

void print_as_comment(const std::string& text) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) std::printf("# %s\n", line.c_str());
}

class TapPrinter : public testing::EmptyTestEventListener {
    void OnTestIterationStart(const testing::UnitTest& all, int /*iteration*/) override {
        std::printf("1..%d\n", all.test_to_run_count());
        std::fflush(stdout);
    }

    void OnTestPartResult(const testing::TestPartResult& part) override {
        if (part.skipped()) skip_reason_ = part.message();
        if (!part.failed()) return;
        std::printf("# %s:%d\n", part.file_name() ? part.file_name() : "", part.line_number());
        print_as_comment(part.message());
        std::fflush(stdout);
    }

    void OnTestEnd(const testing::TestInfo& test) override {
        const testing::TestResult& result = *test.result();
        std::printf("%s %d - %s.%s", result.Failed() ? "not ok" : "ok", ++count_,
                    test.test_suite_name(), test.name());
        if (result.Skipped()) std::printf(" # SKIP %s", skip_reason_.c_str());
        std::printf("\n");
        std::fflush(stdout);
    }

    int count_ = 0;
    std::string skip_reason_;
};

int run(const std::string& filter) {
    testing::GTEST_FLAG(filter) = filter;
    return RUN_ALL_TESTS();
}

// Returns the child's status as a shell gives it.
int run_in_child(const std::string& filter) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) std::exit(run(filter));
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) {
        throw std::runtime_error("cannot run a child process for " + filter);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

int main(int argc, char** argv) try {
    testing::InitGoogleTest(&argc, argv);
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new TapPrinter);

    // This process runs its share last, so that each child starts before any test has used CUDA.
    const std::vector<std::string> filters = mlc::test::filter_for_each_process();
    int worst = 0;
    for (std::size_t index = 1; index < filters.size(); ++index) {
        worst = std::max(worst, run_in_child(filters[index]));
    }
    return std::max(worst, run(filters.empty() ? "-*" : filters.front()));
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 2;
}
