// What the driver says about the GPUs. Only other processes load it.
#pragma once

#include <algorithm>
#include <string>

#include "tools/mps/child.hpp"

namespace mlc::tools::mps {

constexpr const char* kVisibleDevices = "CUDA_VISIBLE_DEVICES";

struct Gpus {
    std::string uuids;  // in CUDA's order, as CUDA_VISIBLE_DEVICES takes them

    long count() const { return uuids.empty() ? 0 : std::ranges::count(uuids, ',') + 1; }
};

// Those that this process would get. None if CUDA does not work.
Gpus visible_gpus();

// Those that it would get without CUDA_VISIBLE_DEVICES.
Gpus all_gpus();

// Sets the variables for the daemon in `directory`, which has just these GPUs.
void become_client(const std::string& directory, const Gpus& gpus);

// Tries a client, which also starts the server. Returns what went wrong, or an empty text.
std::string try_client(const std::string& directory, const Gpus& gpus, Clock::time_point deadline);

}  // namespace mlc::tools::mps
