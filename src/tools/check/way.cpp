#include "tools/check/way.hpp"

#include <sys/mman.h>

namespace mlc::tools {

// It delegates to another constructor so that the destructor runs if the way throws.
Lease::Lease(Gpu& device, const Way& way) : Lease(device, way.reach) {
    gpu.enter();
    way.acquire(*this);
    cuda.cuCtxSynchronize();
}

Lease::~Lease() {
    if (release_) cleanups_.push_back(release_);
    // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse
    for (auto action = cleanups_.rbegin(); action != cleanups_.rend(); ++action) {
        try {
            (*action)();
        } catch (const Failure&) {
            continue;  // a leak in a short-lived process must not hide the result
        }
    }
}

void Lease::release() {
    if (release_) std::exchange(release_, nullptr)();
    if (reach_ != Reach::kPrimaryContext) cuda.cuCtxSynchronize();
}

void* host_memory(Lease& lease, std::size_t length) {
    constexpr std::size_t kMargin = 77;
    const std::size_t total = kMargin + length + kMargin;
    void* pages = mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw Failure("out of host memory");
    lease.finally([=] { munmap(pages, total); });
    return static_cast<char*>(pages) + kMargin;
}

}  // namespace mlc::tools
