// Open MPI copies a GPU buffer on whichever thread sends it, which may have no context.
#pragma once

#include "adapter/buffer.hpp"

namespace mlc::adapter {

class ThreadContext {
  public:
    // Finds the driver's functions through `library`.
    [[nodiscard]] bool bind_to(void* library);

    // Gives a thread that has no context the buffer's own, or else its device's primary one. It
    // never creates one: false if there is none to give.
    [[nodiscard]] bool ensure(const Buffer& buffer) const;

  private:
    void* retain_if_active(int device) const;
    void* retain_primary_for(const Buffer& buffer) const;

    int (*get_current_)(void**) = nullptr;
    int (*set_current_)(void*) = nullptr;
    int (*count_devices_)(int*) = nullptr;
    int (*primary_state_)(int, unsigned*, int*) = nullptr;
    int (*retain_primary_)(void**, int) = nullptr;
};

}  // namespace mlc::adapter
