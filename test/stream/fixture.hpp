// What the tests of markers and pools share. They run on the simulated driver and on a real one.
#pragma once

#include <cstdint>

#include "api/fixture.hpp"

// Statuses are compared by name, so that a failure reads well.
#define EXPECT_STATUS(call, status) EXPECT_STREQ(mlc_status_string(call), mlc_status_string(status))
#define EXPECT_OK(call) EXPECT_STATUS(call, MLC_OK)

namespace mlc::test {

using tools::Context, tools::Handle, tools::Result, tools::Stream;

// A driver function that tools::Driver lacks, with the parameters that it is given.
template <class... Arguments>
Result try_driver(const char* name, Arguments... arguments) {
    static void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
    return tools::Entry<Arguments...>{
        name, reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name))}
        .attempt(arguments...);
}

template <class... Arguments>
void drive(const char* name, Arguments... arguments) {
    tools::require(name, try_driver(name, arguments...));
}

class Streams : public Api {
  protected:
    // It is not ordered with any other, and lasts as long as its context.
    Stream make_stream(unsigned flags = tools::kStreamNonBlocking) const {
        Stream stream = nullptr;
        cuda.cuStreamCreate(&stream, flags);
        return stream;
    }

    static bool has_entry_hooks() { return (state().hooks & MLC_HOOKS_BISTRO) != 0; }

    static bool has_context_events() {
        return has_entry_hooks() && state().driver_version >= 12050 &&
               std::getenv("MEMLOCUS_CONTEXT_EVENTS") == nullptr;
    }

    static Context current_context() {
        Context context = nullptr;
        drive("cuCtxGetCurrent", &context);
        return context;
    }

    static void write(void* word, std::uint32_t value, Stream stream) {
        drive("cuMemsetD32Async", word, value, std::size_t{1}, stream);
    }

    // Waits for that stream alone.
    static std::uint32_t read(void* word, Stream stream) {
        std::uint32_t value = 0;
        drive("cuMemcpyDtoHAsync_v2", &value, word, sizeof value, stream);
        drive("cuStreamSynchronize", stream);
        return value;
    }
};

}  // namespace mlc::test
