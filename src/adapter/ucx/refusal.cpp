#include "adapter/ucx/refusal.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/log.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ucx {
namespace {

// UCX's own account, since the setting may come from any of its files.
bool insists_on_rcache(const Instance& ucx) {
    constexpr int kPrintValues = 1;
    void* ucp = find_module(ucx, "libucp");
    Status (*read)(const char* prefix, const char* file, void** config) = nullptr;
    void (*print)(const void* config, FILE* stream, const char* title, int flags) = nullptr;
    void (*release)(void* config) = nullptr;
    void* config = nullptr;
    if (!hook::bind(ucp, "ucp_config_read", read) || !hook::bind(ucp, "ucp_config_print", print) ||
        !hook::bind(ucp, "ucp_config_release", release) || read(nullptr, nullptr, &config) != kOk) {
        return false;
    }
    char* text = nullptr;
    std::size_t length = 0;
    if (FILE* stream = open_memstream(&text, &length)) {
        print(config, stream, "", kPrintValues);
        std::fclose(stream);
    }
    release(config);
    const bool insists = text != nullptr && std::strstr(text, "UCX_RCACHE_ENABLE=y") != nullptr;
    std::free(text);
    return insists;
}

Status refuse(int events) {
    if ((events & kMemoryTypeEvents) == 0) return kOk;
    if (Instance* ucx = instance_of(__builtin_return_address(0))) {
        explain_refusal(*ucx, "memlocus sees them all only with UCX_MEM_CUDA_HOOK_MODE=bistro");
    }
    return kUnsupported;
}

}  // namespace

void refuse_events(Instance& ucx) {
    ucx.installer = {refuse, [](Handler* /*handler*/) {}, {}};
    add_installer(ucx, ucx.installer);
}

void explain_refusal(Instance& ucx, const char* cause) {
    if (ucx.explained_refusal.exchange(true)) return;
    if (insists_on_rcache(ucx)) {
        log(MLC_LOG_ERROR,
            "UCX_RCACHE_ENABLE=y will fail ucp_init: the cache needs free events, and %s. "
            "With UCX_RCACHE_ENABLE=try, UCX starts without it",
            cause);
    }
    if (find_module(ucx, "libuct_cuda_gdrcopy") != nullptr) {
        log(MLC_LOG_WARN, "UCX loses gdr_copy: its cache needs free events, and %s", cause);
    }
}

}  // namespace mlc::adapter::ucx
