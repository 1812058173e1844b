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
    const char* path() const;
    int version() const;

    // The toolkit ships a libcuda that exists only to be linked against.
    bool is_stub() const;
};

// Null until one of the two functions below has found it.
MLC_PRIVATE const Driver* driver();

// False if nothing has been loaded since notice_driver last found no driver. Takes no lock.
bool driver_may_have_arrived();

// Takes a libcuda that is loaded. Takes the loader's locks.
MLC_PRIVATE const Driver* notice_driver();

// The same, but failing that it opens the one that the program would get. Never calls cuInit.
const Driver* open_driver();

}  // namespace mlc::cuda
