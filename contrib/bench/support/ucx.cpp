#include "ucx.hpp"

namespace mlc::bench {
namespace {

constexpr std::int8_t kOk = 0;
constexpr std::int8_t kNoElement = -12;

// ucp_params_t, asking for tag matching alone.
struct Parameters {
    std::uint64_t field_mask = 1;
    std::uint64_t features = 1;
    char rest[240] = {};
};

}  // namespace

Ucx::Ucx() {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    library_.find<void(unsigned*, unsigned*, unsigned*)>("ucp_get_version")(&major, &minor,
                                                                            &release);
    using Init = std::int8_t(unsigned, unsigned, const Parameters*, const void*, void**);
    const Parameters parameters;
    auto* init = library_.find<Init>("ucp_init_version");
    require(init(major, minor, &parameters, nullptr, &context_) == kOk, "ucp_init");

    // The first lookup creates the cache.
    require(cached_type(this) == kTypeHost, "UCX takes the stack for GPU memory");
}

int Ucx::cached_type(const void* address) const {
    MemoryInfo info{};
    const std::int8_t status = lookup_(address, 1, &info);
    require(status == kOk || status == kNoElement, "UCX's memtype cache is off");
    return status == kOk ? info.type : kTypeHost;
}

void Ucx::resolve(Buffer buffer) const {
    require(cached_type(buffer.base) != kTypeHost, "UCX's CUDA hooks missed an allocation");
    MemoryInfo info{};
    detect_(context_, buffer.base, buffer.size, &info);
}

}  // namespace mlc::bench
