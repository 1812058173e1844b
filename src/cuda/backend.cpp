// Gives src/track its backend: the CUDA driver.
#include "track/backend.hpp"

#include "cuda/attach.hpp"
#include "cuda/describe.hpp"
#include "cuda/driver.hpp"
#include "cuda/other_drivers.hpp"

namespace mlc::track::backend {

bool is_present() {
    cuda::attach_if_driver_arrived();
    return cuda::driver() != nullptr || cuda::has_other_drivers();
}

cache::Allocation describe(Address address, Hint hint) { return cuda::describe(address, hint); }

std::uint64_t id_at(Address address) { return cuda::id_at(address); }

mlc_status_t pin(Range range) {
    constexpr unsigned kPortable = 1;
    if (cuda::driver() == nullptr) return MLC_ERR_UNSUPPORTED;
    switch (cuda::driver()->pin_host(pointer_to(range.begin), range.length(), kPortable)) {
        case cuda::kSuccess: return MLC_OK;
        case cuda::kOutOfMemory: return MLC_ERR_NO_MEMORY;
        default: return MLC_ERR_DRIVER;
    }
}

bool unpin(Address base) { return cuda::driver()->unpin_host(pointer_to(base)) == cuda::kSuccess; }

}  // namespace mlc::track::backend
