// Another process, which runs what a test gives it. A forked child may not use CUDA, so it is a new
// run of this program, and a lambda travels as its captures and the offset of its code.
#pragma once

#include <sys/types.h>

#include <new>
#include <string>
#include <type_traits>

#include "base/descriptor.hpp"

namespace mlc::test {

class Peer {
  public:
    // The setting is VARIABLE=VALUE.
    explicit Peer(const std::string& setting = {});
    ~Peer() { kill(); }
    Peer(const Peer&) = delete;
    Peer& operator=(const Peer&) = delete;

    // `work` captures by value, and neither that nor its result may point into this process.
    // Throws if the peer dies or hangs.
    template <class Work, class Result = std::invoke_result_t<Work>>
    Result operator()(const Work& work) {
        static_assert(std::is_trivially_copyable_v<Work> && sizeof work <= kMostBytes);
        if constexpr (std::is_void_v<Result>) {
            (*this)([work] { return work(), true; });
        } else {
            constexpr std::size_t kSize = sizeof(Result);  // NOLINT(bugprone-sizeof-expression)
            static_assert(std::is_trivially_copyable_v<Result> && kSize <= kMostBytes);
            const Thunk thunk = [](const void* input, void* output) {
                new (output) Result((*static_cast<const Work*>(input))());
            };
            Result result{};
            call(thunk, &work, sizeof work, &result, kSize);
            return result;
        }
    }

    void stop() const;
    void resume() const;
    void kill();
    // Has it call exit, and returns its wait status.
    int exit();

    using Thunk = void (*)(const void* input, void* output);
    static constexpr std::size_t kMostBytes = 1024;

  private:
    void call(Thunk thunk, const void* input, std::size_t input_size, void* output,
              std::size_t output_size) const;
    int reap();

    pid_t pid_ = -1;
    Descriptor socket_;
};

}  // namespace mlc::test
