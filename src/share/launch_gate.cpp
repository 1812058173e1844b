#include "share/launch_gate.hpp"

#include <array>
#include <atomic>

#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "cuda/hooks/override.hpp"

namespace mlc::share {
namespace {

using cuda::Handle, cuda::kOverride, cuda::Stream;

// Each side raises its own count before it reads the other's, so at least one sees the other.
constinit std::atomic<int> launches{0};
constinit std::atomic<int> closers{0};
constinit std::atomic<bool> is_installed{false};

template <class... Parameters>
cuda::Result gated(cuda::Next<Parameters...> next, Parameters... arguments) {
    ++launches;
    // It counts as in progress while it waits, so the close that it waits for is the last.
    if (closers.load() != 0) wait_for_a_while([] { return closers.load() == 0; });
    const cuda::Result result = next(arguments...);
    --launches;
    return result;
}

using U = unsigned;
constexpr auto kKernel = gated<Handle, U, U, U, U, U, U, U, Stream, void**, void**>;
constexpr auto kCooperative = gated<Handle, U, U, U, U, U, U, U, Stream, void**>;
constexpr auto kConfigured = gated<const void*, Handle, void**, void**>;
constexpr auto kGraph = gated<Handle, Stream>;
constexpr auto kHostFunction = gated<Stream, cuda::HostFunction, void*>;

constexpr std::array kOverrides{
    kOverride<"cuLaunchKernel", kKernel>,
    kOverride<"cuLaunchKernel_ptsz", kKernel>,
    kOverride<"cuLaunchCooperativeKernel", kCooperative>,
    kOverride<"cuLaunchCooperativeKernel_ptsz", kCooperative>,
    kOverride<"cuLaunchKernelEx", kConfigured>,
    kOverride<"cuLaunchKernelEx_ptsz", kConfigured>,
    kOverride<"cuGraphLaunch", kGraph>,
    kOverride<"cuGraphLaunch_ptsz", kGraph>,
    kOverride<"cuLaunchHostFunc", kHostFunction>,
    kOverride<"cuLaunchHostFunc_ptsz", kHostFunction>,

    kOverride<"cuCtxDestroy", gated<cuda::Context>>,
    kOverride<"cuCtxDestroy_v2", gated<cuda::Context>>,
    kOverride<"cuDevicePrimaryCtxReset", gated<cuda::Device>>,
    kOverride<"cuDevicePrimaryCtxReset_v2", gated<cuda::Device>>,
    kOverride<"cuDevicePrimaryCtxRelease", gated<cuda::Device>>,
    kOverride<"cuDevicePrimaryCtxRelease_v2", gated<cuda::Device>>,
};

}  // namespace

void install_launch_gate(const cuda::Driver& cuda) {
    static constinit std::atomic<bool> tried{false};
    if (tried.exchange(true)) return;
    const std::optional<Text> refusal = cuda::install_overrides(cuda, kOverrides);
    if (refusal) log(MLC_LOG_DIAG, "cannot watch launches (%s)", refusal->c_str());
    is_installed.store(!refusal);
}

NoLaunch::NoLaunch() : clear_((++closers, is_installed.load() && launches.load() == 0)) {
    if (!clear_) --closers;
}

NoLaunch::~NoLaunch() {
    if (clear_) --closers;
}

}  // namespace mlc::share
