// Memory that nobody frees: it ends with its context.
#include "tools/check/way_families.hpp"

namespace mlc::tools {
namespace {

// Runs a step that the driver may not support, and ignores that error.
template <class Step>
void if_supported(Step step) {
    try {
        step();
    } catch (const Unsupported&) {
        return;
    }
}

// One of everything that the current context owns, and pool memory, which it does not.
void fill_context(Lease& lease) {
    const Driver& cuda = lease.cuda;
    lease.hold(allocate_device(cuda, kLargeLength));
    lease.hold(allocate_device(cuda, kSmallLength));
    lease.hold(allocate_pinned(cuda, 0));
    if_supported([&] { lease.hold(allocate_managed(cuda)); });
    if_supported([&] { lease.hold(register_host(lease)); });
    if_supported([&] { lease.hold(load_device_variable(cuda)); });
    if_supported([&] { keep_after_release(lease, allocate_async(cuda)); });
    cuda.cuCtxSynchronize();
}

template <Entry<Context> Driver::*kEnd>
void own_context(Lease& lease) {
    keep_after_release(lease, allocate_device(lease.cuda, kSmallLength));
    Context context = nullptr;
    lease.cuda.cuCtxCreate_v2.if_supported(&context, 0, 0);
    lease.on_release([&lease, context] {
        lease.cuda.cuCtxSetCurrent(context);
        (lease.cuda.*kEnd)(context);
        lease.gpu.enter();
    });
    fill_context(lease);
    lease.gpu.enter();
}

void primary_reset(Lease& lease) {
    fill_context(lease);
    lease.on_release([&lease] { lease.cuda.cuDevicePrimaryCtxReset_v2(0); });
}

// Ends the context only if nobody else in the process has retained it.
void primary_release(Lease& lease) {
    fill_context(lease);
    lease.gpu.enter();  // makes a release that is not the last
    lease.on_release([&lease] { lease.gpu.leave(); });
}

constexpr Way kWays[] = {
    {"context-destroy", own_context<&Driver::cuCtxDestroy_v2>, Reach::kOwnContext},
    {"context-detach", own_context<&Driver::cuCtxDetach>, Reach::kOwnContext},
    {"primary-reset", primary_reset, Reach::kPrimaryContext},
    {"primary-release", primary_release, Reach::kPrimaryContext},
};

}  // namespace

std::span<const Way> teardown_ways() { return kWays; }

}  // namespace mlc::tools
