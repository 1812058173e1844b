// main() for every GoogleTest program. Results are printed as TAP, which test/run adds up.
#include <gtest/gtest.h>

#include <cstdio>
#include <sstream>
#include <string>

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

}  // namespace

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new TapPrinter);
    return RUN_ALL_TESTS();
}
