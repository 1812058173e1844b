#include "zero_copy/start.hpp"

#include <array>
#include <atomic>

#include "config/options.hpp"
#include "cuda/driver.hpp"
#include "track/mode.hpp"
#include "zero_copy/frees.hpp"
#include "zero_copy/part.hpp"
#include "zero_copy/pools/part.hpp"
#include "zero_copy/vmm.hpp"

namespace mlc::zero_copy {
namespace {

// Later parts stand in front of earlier ones.
constexpr std::array kParts{&kFrees, &pools::kPart, &kVmm};

std::optional<Text> why_no_part_can_start() {
    if (cuda::driver() == nullptr) return Text::format("there is no CUDA driver");
    if (track::mode().frees_complete()) return std::nullopt;
    return Text::format("the driver's entries are not patched: %s", track::mode_reason());
}

}  // namespace

void start_as_configured() {
    static constinit std::atomic<bool> started{false};
    if (!options().zero_copy || started.exchange(true)) return;
    const std::optional<Text> common_refusal = why_no_part_can_start();
    for (const Part* part : kParts) {
        const auto refusal = common_refusal ? common_refusal : part->start(*cuda::driver());
        if (refusal) {
            report_off(*part, *refusal);
        } else {
            report_on(*part);
        }
    }
}

}  // namespace mlc::zero_copy
