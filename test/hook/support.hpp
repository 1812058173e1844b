#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <optional>
#include <string>
#include <thread>

#include "base/proc_maps.hpp"
#include "base/text.hpp"

namespace mlc::hook {

// Patches are permanent, so each test makes them in a process of its own.
inline void in_child(FunctionRef<void()> body) {
    constexpr unsigned kSecondsUntilHung = 60;
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        alarm(kSecondsUntilHung);
        body();
        std::fflush(stdout);
        _exit(testing::Test::HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0) << "wait status of the child";
}

#define TEST_IN_CHILD(suite, name)       \
    void suite##name();                  \
    TEST(suite, name) {                  \
        in_child([] { suite##name(); }); \
    }                                    \
    void suite##name()

// Empty for success.
inline std::string reason(const std::optional<Text>& why_not) {
    return why_not ? why_not->c_str() : "";
}

// The PROT_* bits at an address, or -1 if nothing is mapped there.
inline int protection_at(const void* address) {
    int protection = -1;
    EXPECT_TRUE(for_each_mapping([&](const Mapping& mapping) {
        if (mapping.range.contains(address_of(address))) protection = mapping.protection;
    }));
    return protection;
}

// A thread that repeats a step for as long as this lives. It has done one when the constructor
// ends.
class Repeater {
  public:
    template <class Step>
    explicit Repeater(Step step)
        : thread_([this, step] {
              while (!stop_) {
                  step();
                  started_ = true;
              }
          }) {
        while (!started_) std::this_thread::yield();
    }
    ~Repeater() {
        stop_ = true;
        thread_.join();
    }

  private:
    std::atomic<bool> started_ = false;
    std::atomic<bool> stop_ = false;
    std::thread thread_;
};

// A thread that stays blocked for as long as this lives.
class Bystander {
  public:
    ~Bystander() {
        stop_ = true;
        stop_.notify_one();
        thread_.join();
    }

  private:
    std::atomic<bool> stop_ = false;
    std::thread thread_{[this] { stop_.wait(false); }};
};

}  // namespace mlc::hook
