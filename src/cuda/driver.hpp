// The loaded driver, and its functions as the library calls them.
#pragma once

#include <atomic>

#include "base/private.hpp"
#include "cuda/functions.hpp"

namespace mlc::cuda {

// One that the running driver lacks fails with kNotSupported.
template <class... Parameters>
class DriverCall {
  public:
    Result operator()(Parameters... arguments) const {
        const auto function = reinterpret_cast<Result (*)(Parameters...)>(address());
        return function != nullptr ? function(arguments...) : kNotSupported;
    }

    void* address() const { return address_.load(std::memory_order_relaxed); }
    void bind(void* address) { address_.store(address, std::memory_order_relaxed); }

  private:
    std::atomic<void*> address_{};
};

struct Driver {
#define MLC_DECLARE(name, member, ...) DriverCall<__VA_ARGS__> member;
    MLC_DRIVER_FUNCTIONS(MLC_DECLARE)
#undef MLC_DECLARE

    // Null where the driver has no such function.
    void* find(const char* name) const;
    MLC_PRIVATE const char* path() const;
    int version() const;
};

inline constexpr const char* kDriverSoname = "libcuda.so.1";

// Whether a call's result says that its driver has never had any memory. A forked child gets the
// same result, though.
inline bool is_not_running(Result result) {
    return result == kNotInitialized || result == kStubLibrary || result == kNoDevice;
}

// Null until one of the two functions below has found it.
MLC_PRIVATE const Driver* driver();

// The toolkit ships a libcuda that exists only to be linked against. It counts as no driver. This
// is the path of the first that those functions came upon, or null.
const char* stub_path();

// Takes a libcuda that is loaded. Takes the loader's locks.
MLC_PRIVATE const Driver* notice_driver();

// The same, but failing that it opens the one that the program would get. Never calls cuInit.
const Driver* open_driver();

}  // namespace mlc::cuda
