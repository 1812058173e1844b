// Combines GPU buffers, which may be other processes', in one pass. Like a copy, it waits for none
// of the program's work, and a kernel that fills the GPU delays it only briefly.
#pragma once

#include "base/range.hpp"
#include "transfer/gpu.hpp"
#include "transfer/kernels/reduce.hpp"

namespace mlc::transfer {

// A random number, which no word of any staging is likely to hold. It is good for one call of
// `reduce_while_staging` and one of `reduce`, and so is each kTokenStep-th number after it.
std::uint64_t new_token();
constexpr std::uint64_t kTokenStep = 4;

// The caller sets the job's `begin`, `end`, `progress`, `token`, `arithmetic`, sources and
// targets, and `header.writes_beyond_gpu`. It waits, and is false if the driver has failed.
[[nodiscard]] bool reduce(Gpu& gpu, kernel::Reduction job);

// Tries to spare the host a wait between staging and reducing. It also takes `size`, `input` and
// `awaited`. Every process that stages a source calls it at once, with the same `size`, `token` and
// `groups`. No target may be a source.
enum class Attempt : std::uint8_t { kReduced, kStaged, kFailed };
Attempt reduce_while_staging(Gpu& gpu, kernel::Reduction job, unsigned groups);

}  // namespace mlc::transfer
