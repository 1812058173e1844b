// The UCX that is running in this process.
#pragma once

#include <optional>

#include "adapter/ucx/abi.hpp"

namespace mlc::adapter::ucx {

struct Library {
    unsigned major = 0;
    unsigned minor = 0;
    Layout layout{};

    void (*enter)() = nullptr;
    void (*leave)() = nullptr;
    void (*dispatch)(int event_type, Event* event) = nullptr;
    void (*set_external)(int events) = nullptr;
};

// Nothing if it is not one that we know; the log then says why.
std::optional<Library> find_library();

// Whether UCX also serves another vendor's GPUs, whose hooks raise the same events as CUDA's.
bool serves_other_gpus();

// Puts it first in UCX's list, ahead of UCX's own installers.
void add_installer(Installer& installer);

}  // namespace mlc::adapter::ucx
