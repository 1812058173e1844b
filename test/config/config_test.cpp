// The option table and the reading of its sources. test/suites/config.sh covers the search for
// files, which needs whole processes.
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <barrier>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "config/conf_syntax.hpp"
#include "config/settings.hpp"
#include "config/sources.hpp"

namespace mlc::config {
namespace {

using namespace std::string_literals;
using Strings = std::vector<std::string>;

const MachineInfo kMachine{.cpu_vendor = "AMD", .cpu_model = nullptr, .product_name = "DGX A100"};

Settings from_file(const std::string& text) {
    Settings settings;
    settings.read_file(text, "ucx.conf", kMachine);
    return settings;
}

void set(Settings& settings, const std::string& assignment) {
    const char* const variables[] = {assignment.c_str(), nullptr};
    settings.read_environment(variables);
}

// "NAME=value" for each setting that does not come from its default.
Strings changes(const Settings& settings) {
    Strings all;
    for (std::size_t index = 0; const auto row = settings.setting(index); ++index) {
        if (row->source != "default"s) all.push_back(row->name + "="s + row->value);
    }
    return all;
}

Strings warnings(const Settings& settings) {
    Strings all;
    settings.for_each_warning([&](const char* warning) { all.emplace_back(warning); });
    return all;
}

testing::AssertionResult warns_once(const Settings& settings, const std::string& part) {
    const Strings all = warnings(settings);
    if (all.size() == 1 && all[0].find(part) != std::string::npos) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the warnings are " << testing::PrintToString(all);
}

std::string canonical(const Type& type, std::string_view text) {
    const std::optional<Value> value = type.parse(text);
    return value ? value->text : "bad";
}

TEST(OptionTable, DefaultsAndSafeChoicesAreCanonical) {
    for (const Option& option : kOptions) {
        EXPECT_EQ(canonical(option.type, option.default_value), option.default_value);
        EXPECT_EQ(canonical(option.type, option.safe_value), option.safe_value);
    }
}

TEST(OptionTable, DefaultsAreThoseOfTheFields) { EXPECT_TRUE(Settings().options() == Options{}); }

TEST(OptionTable, EachOptionReachesItsField) {
    const Settings settings = from_file(
        "UCX_MEM_EVENTS=n\nUCX_MEM_CUDA_HOOK_MODE=reloc,bistro\nUCX_MEMTYPE_CACHE=n\n"
        "UCX_MEM_BISTRO_FORCE_FAR_JUMP=y\nUCX_MEM_LOG_LEVEL=debug\nMEMLOCUS_UCX=n\n"
        "MEMLOCUS_OMPI4=n\nMEMLOCUS_MPICH=n\n");
    const Options expected{.events = false,
                           .hooks = MLC_HOOKS_BISTRO | MLC_HOOKS_RELOC,
                           .cache = false,
                           .far_jump = true,
                           .log_level = MLC_LOG_DEBUG,
                           .ucx_adapter = false,
                           .ompi4_adapter = false,
                           .mpich_adapter = false};
    EXPECT_TRUE(settings.options() == expected);
}

TEST(OptionTable, IsWhatTheManualSays) {
    const char* root = std::getenv("MLC_SOURCE");
    ASSERT_NE(root, nullptr) << "start this with test/run";
    Strings documented;
    for (const char* path : {"/docs/configuration.md", "/docs/dev/settings.md"}) {
        std::ifstream page(std::string(root) + path);
        for (std::string line; std::getline(page, line);) {
            if (line.starts_with("| `UCX_") || line.starts_with("| `MEMLOCUS_"))
                documented.push_back(line);
        }
    }
    Strings actual;
    for (const Option& option : kOptions) {
        actual.push_back("| `"s + option.name + "` | " + option.type.allowed + " | " +
                         option.default_value + " | " + option.safe_value + " | " + option.help +
                         " |");
    }
    ASSERT_EQ(documented.size(), actual.size());
    for (std::size_t row = 0; row < actual.size(); ++row) EXPECT_EQ(documented[row], actual[row]);
}

TEST(Values, EverySpellingHasOneCanonicalForm) {
    const struct {
        const Type& type;
        Strings spellings;
        const char* expected;
    } cases[] = {
        {kBoolean, {"y", "YES", "On", "1", "True"}, "yes"},
        {kBoolean, {"N", "no", "OFF", "0", "false"}, "no"},
        {kBoolean, {"", "try", "ye", "yess", "2", "yes no", "y\0"s}, "bad"},
        {kTernary, {"TRY", "auto"}, "try"},
        {kHookModes, {"", "none", ",", "NONE, none"}, "none"},
        {kHookModes, {"Bistro", "bistro,", "none,bistro", "bistro,bistro"}, "bistro"},
        {kHookModes, {"bistro,reloc", "RELOC , bistro"}, "bistro,reloc"},
        {kHookModes, {"bistro,relic", "bistro reloc", "yes"}, "bad"},
        {kLogLevel, {"WARN", "warning"}, "warn"},
        {kLogLevel, {"trace", "poll"}, "trace"},
        {kSize, {"2048", "2k", "2 KB", "2048b"}, "2048"},
        {kSize, {"1T"}, "1099511627776"},
        {kSize, {"INF"}, "inf"},
        {kSize, {"", "k", "-1", "1.5k", "1x", "18446744073709551616", "16777216T"}, "bad"},
        {kDuration, {"50ms", "50 MS"}, "50ms"},
        {kDuration, {"1.5E-3"}, "1.5e-3s"},
        {kDuration, {"", ".", "ms", "1e", "1h", "-1s", std::string(30, '1')}, "bad"},
    };
    for (const auto& [type, spellings, expected] : cases) {
        for (const std::string& text : spellings)
            EXPECT_EQ(canonical(type, text), expected) << text;
    }
}

TEST(File, ReadsTheSameHoweverItWasTypedOrSaved) {
    for (const char* text : {
             "UCX_MEM_EVENTS=no\nUCX_MEM_CUDA_HOOK_MODE=bistro,reloc\n",
             "UCX_MEM_EVENTS=no\nUCX_MEM_CUDA_HOOK_MODE=bistro,reloc",
             "\xef\xbb\xbfUCX_MEM_EVENTS=no\r\nUCX_MEM_CUDA_HOOK_MODE=bistro,reloc\r\n",
             "UCX_MEM_EVENTS=no\rUCX_MEM_CUDA_HOOK_MODE=bistro,reloc\r",
             "ucx_mem_events=FALSE\nUcx_Mem_Cuda_Hook_Mode=Reloc,Bistro\n",
             "\n \tUCX_MEM_EVENTS = no\xc2\xa0\n\n  UCX_MEM_CUDA_HOOK_MODE\t=\tbistro, reloc \n",
             "UCX_MEM_EVENTS='no'\nUCX_MEM_CUDA_HOOK_MODE=\" bistro,reloc \"\n",
             "export UCX_MEM_EVENTS=no;\nexport  UCX_MEM_CUDA_HOOK_MODE=\"bistro,reloc\"\n",
             "# it's\n;UCX_MEMTYPE_CACHE=n\nUCX_MEM_EVENTS=\"no\" # don't\n"
             "UCX_MEM_CUDA_HOOK_MODE=bistro,reloc ; both\n",
             "[site] # ours\nUCX_MEM_EVENTS: no\nUCX_RNDV_SCHEME=rc\nUCX_NET_DEVICES=mlx5_0:1\n"
             "UCX_MEM_CUDA_HOOK_MODE=none\nUCX_MEM_CUDA_HOOK_MODE=bistro,reloc\n",
         }) {
        const Settings settings = from_file(text);
        EXPECT_EQ(changes(settings),
                  (Strings{"UCX_MEM_EVENTS=no", "UCX_MEM_CUDA_HOOK_MODE=bistro,reloc"}))
            << text;
        EXPECT_EQ(warnings(settings), Strings{}) << text;
    }
}

TEST(File, APathKeepsWhatWouldStartACommentAfterABlank) {
    const std::pair<const char*, const char*> cases[] = {
        {"=/scratch/run#3", "/scratch/run#3"},
        {"=/scratch/run;3", "/scratch/run;3"},
        {"=/scratch/run;", "/scratch/run;"},
        {"=#3", "#3"},
        {" = /scratch/run#3  # the third", "/scratch/run#3"},
        {"=/scratch/run\t; the third", "/scratch/run"},
        {"=\"/scratch/run #3\"# the third", "/scratch/run #3"},
        {": '/scratch/a ; b' ; c", "/scratch/a ; b"},
        {"=/home/o'brien/run # it's his", "/home/o'brien/run"},
        {"=/scratch/a=b:c [1]", "/scratch/a=b:c [1]"},
    };
    for (const auto& [rest, path] : cases) {
        const Settings settings = from_file("MEMLOCUS_REPORT_DIR"s + rest + "\n");
        EXPECT_EQ(changes(settings), Strings{"MEMLOCUS_REPORT_DIR="s + path}) << rest;
        EXPECT_EQ(warnings(settings), Strings{}) << rest;
    }
    EXPECT_EQ(changes(from_file("export MEMLOCUS_REPORT_DIR=/a#1;")),
              Strings{"MEMLOCUS_REPORT_DIR=/a#1"});
    EXPECT_TRUE(
        warns_once(from_file("MEMLOCUS_REPORT_DIR=/a#" + std::string(300, 'b')), "cannot be"));
}

TEST(File, ACommentMayTouchAnyOtherValue) {
    const Settings settings =
        from_file("[a]#ours\nCPU vendor=AMD;ours\nUCX_MEM_EVENTS=no#why\nMEMLOCUS_UCX='no';why\n");
    EXPECT_EQ(changes(settings), (Strings{"UCX_MEM_EVENTS=no", "MEMLOCUS_UCX=no"}));
    EXPECT_EQ(warnings(settings), Strings{});
}

TEST(File, ASectionAppliesWhereAllOfItsFiltersFit) {
    const std::pair<const char*, bool> cases[] = {
        {"[a]\nCPU vendor=AMD\n", true},
        {"[a]\ncpu vendor = \"a?d\"\nProduct name=dgx*\n", true},
        {"[a]\nCPU vendor=Intel\n", false},
        {"[a]\nProduct name=DGX A100#2\n", false},
        {"[a#1]\nCPU vendor=Intel\n[a#2]\n", true},
        {"CPU vendor=Intel\n", false},
        {"[a]\nCPU vendor=AMD\nProduct name=DGX\n", false},
        {"[a]\nCPU vendor=Intel\nCPU vendor=AMD\n", false},
        {"[a]\nCPU model=Milan\nCPU vendor=Intel\n", false},
        {"[a]\nCPU vendor=Intel\n[a]\n", false},
        {"[a]\nCPU vendor=Intel\n[b]\n", true},
        {"[a]\nCPU model=Milan\nUCX_RNDV_SCHEME=rc\n[b]\n", true},
    };
    for (const auto& [head, applies] : cases) {
        const Settings settings = from_file(head + "UCX_MEM_EVENTS=no\n"s);
        EXPECT_EQ(!settings.options().events, applies) << head;
        EXPECT_EQ(warnings(settings), Strings{}) << head;
    }
}

TEST(File, AFilterThatCannotBeEvaluatedHoldsItsSectionBackAloud) {
    for (const std::string filter : {"CPU model", "Moon phase"}) {
        const Settings settings = from_file("[a]\n" + filter + "=*\nUCX_MEM_EVENTS=no\n");
        EXPECT_EQ(changes(settings), Strings{});
        EXPECT_TRUE(warns_once(settings, "ucx.conf:3: UCX_MEM_EVENTS is not applied"));
        EXPECT_TRUE(warns_once(settings, filter));
    }
}

TEST(File, AFaultyLineIsReportedAndTheNextIsRead) {
    for (const std::string& line : {"words"s, "[open"s, "=no"s, "setenv UCX_MEMTYPE_CACHE=no"s,
                                    "UCX_RNDV_SCHEME=" + std::string(kMaxLineLength, 'x')}) {
        const Settings settings = from_file("\r\n" + line + "\nUCX_MEM_EVENTS=no\n");
        EXPECT_EQ(changes(settings), Strings{"UCX_MEM_EVENTS=no"});
        EXPECT_TRUE(warns_once(settings, "ucx.conf:2: line ignored"));
    }
}

TEST(File, AFaultyLineThatNamesAnOptionIsABadValue) {
    const std::string longest =
        "UCX_MEMTYPE_CACHE=" + std::string(kMaxLineLength - 21, ' ') + "yes";
    EXPECT_EQ(changes(from_file(longest)), Strings{"UCX_MEMTYPE_CACHE=yes"});
    for (const std::string& line : {"UCX_MEMTYPE_CACHE yes"s, longest + " "}) {
        EXPECT_EQ(changes(from_file(line)), Strings{"UCX_MEMTYPE_CACHE=no"});
        EXPECT_TRUE(warns_once(from_file(line), "UCX_MEMTYPE_CACHE cannot be"));
    }
}

TEST(File, Utf16IsRefusedByName) {
    EXPECT_TRUE(warns_once(from_file("\xff\xfeU\0C\0X\0"s), "UTF-16"));
}

TEST(File, NoiseLeavesValidSettingsAndFewWarnings) {
    const char* pieces[] = {"UCX_MEM_EVENTS",
                            "UCX_MEM_CUDA_HOOK_MODE",
                            "UCX_MEM_ALLOC_ALIGN",
                            "MEMLOCUS_",
                            "CPU vendor",
                            "export ",
                            "=",
                            "=",
                            "\n",
                            "\n",
                            "\r",
                            "\"",
                            "#",
                            "[",
                            "]",
                            ",",
                            " ",
                            "no",
                            "reloc",
                            "9999999999",
                            "*",
                            "\xc2",
                            "%n"};
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        std::string text;
        for (auto count = random() % 120; count > 0; --count) {
            text += pieces[random() % std::size(pieces)];
        }
        const Settings settings = from_file(text);
        for (std::size_t index = 0; const auto row = settings.setting(index); ++index) {
            ASSERT_EQ(canonical(kOptions[index].type, row->value), row->value) << text;
        }
        ASSERT_LE(warnings(settings).size(), 3 + Settings::kMaxNotes + 1) << text;
    }
}

TEST(BadValue, GetsOneWarningTakesTheSafeChoiceAndSparesTheRest) {
    const Settings settings = from_file(
        "UCX_MEM_CUDA_HOOK_MODE=worse\nUCX_MEM_CUDA_HOOK_MODE=bistro,relic\nMEMLOCUS_UCX=no\n");
    EXPECT_EQ(changes(settings), (Strings{"UCX_MEM_CUDA_HOOK_MODE=none", "MEMLOCUS_UCX=no"}));
    EXPECT_EQ(settings.options().hooks, 0U);
    EXPECT_EQ(warnings(settings),
              Strings{"ucx.conf:2: UCX_MEM_CUDA_HOOK_MODE cannot be \"bistro,relic\" (allowed: a "
                      "comma-separated list of bistro, reloc, none); using none"});
}

TEST(BadValue, IsHarmlessOnceOverridden) {
    Settings settings = from_file("UCX_MEMTYPE_CACHE=perhaps\n");
    EXPECT_FALSE(settings.options().cache);
    set(settings, "UCX_MEMTYPE_CACHE= 'Y' ");
    EXPECT_TRUE(settings.options().cache);
    EXPECT_EQ(warnings(settings), Strings{});
}

TEST(BadValue, IsReportedAmidAFloodOfOtherWarnings) {
    std::string text;
    for (int line = 0; line < 1000; ++line) text += "junk\n";
    const Strings all = warnings(from_file(text + "UCX_MEM_EVENTS=?\n"));
    ASSERT_EQ(all.size(), Settings::kMaxNotes + 2);
    EXPECT_TRUE(all.front().starts_with("ucx.conf:1001: UCX_MEM_EVENTS"));
    EXPECT_TRUE(all.back().starts_with("992 more"));
}

TEST(Names, OnlyAnUnknownOneOfOursIsReported) {
    Settings settings;
    for (const char* other :
         {"UCX_RNDV_SCHEME=?", "UCX_MEM_EVENTS_2=?", "PATH=/", "UCX_", "MEMLOCUS=1"}) {
        set(settings, other);
    }
    set(settings, "MEMLOCUS_UXC=no");
    EXPECT_EQ(changes(settings), Strings{});
    EXPECT_TRUE(warns_once(settings, "environment: MEMLOCUS_UXC is not a setting"));
}

class Path : public testing::Test {
  protected:
    void TearDown() override { std::filesystem::remove(path_); }

    Settings read() const {
        Settings settings;
        read_path(settings, path_.c_str());
        return settings;
    }

    const std::string path_ = testing::TempDir() + "ucx.conf." + std::to_string(getpid());
};

TEST_F(Path, ThatIsAbsentIsPassedOverInSilence) { EXPECT_EQ(warnings(read()), Strings{}); }

TEST_F(Path, ThatIsNoRegularFileIsNotOpened) {
    ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
    EXPECT_TRUE(warns_once(read(), "not a regular file"));
    std::filesystem::remove(path_);
    std::filesystem::create_directory(path_);
    EXPECT_TRUE(warns_once(read(), "not a regular file"));
}

TEST_F(Path, ThatCannotBeReadIsReported) {
    std::ofstream(path_) << "UCX_MEM_EVENTS=no\n";
    ASSERT_EQ(chmod(path_.c_str(), 0), 0);
    // Root gives up its capabilities, not its identity: only it may be able to reach TMPDIR.
    __user_cap_header_struct self{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> held{};
    ASSERT_EQ(syscall(SYS_capget, &self, held.data()), 0);
    auto lowered = held;
    lowered[0].effective = 0;
    ASSERT_EQ(syscall(SYS_capset, &self, lowered.data()), 0);
    const Settings settings = read();
    ASSERT_EQ(syscall(SYS_capset, &self, held.data()), 0);
    EXPECT_TRUE(warns_once(settings, "Permission denied"));
}

TEST_F(Path, IsReadUpToTheSizeLimitAndRefusedBeyond) {
    const std::string line = "UCX_MEM_EVENTS=no";
    std::ofstream(path_) << std::string(kMaxFileSize - line.size(), '\n') << line;
    EXPECT_EQ(changes(read()), Strings{line});
    std::ofstream(path_, std::ios::app) << '\n';
    EXPECT_EQ(changes(read()), Strings{});
    EXPECT_TRUE(warns_once(read(), "larger than 1048576 bytes"));
}

TEST(FirstCall, FromManyThreadsGivesOneAnswerAndOneWarning) {
    setenv("UCX_MEMTYPE_CACHE", "perhaps", 1);
    std::vector<const Options*> answers(8);
    std::barrier start(std::ssize(answers));
    testing::internal::CaptureStderr();
    {
        std::vector<std::jthread> threads;
        threads.reserve(answers.size());
        for (const Options*& answer : answers) {
            threads.emplace_back([&] {
                start.arrive_and_wait();
                answer = &options();
            });
        }
    }
    EXPECT_EQ(std::ranges::count(testing::internal::GetCapturedStderr(), '\n'), 1);
    EXPECT_EQ(std::ranges::count(answers, &options()), std::ssize(answers));
    EXPECT_FALSE(options().cache);
}

}  // namespace
}  // namespace mlc::config
