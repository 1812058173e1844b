#include "adapter/ucx/dma_buf.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <optional>
#include <string_view>

#include "adapter/buffer.hpp"
#include "base/log.hpp"
#include "cuda/abi.hpp"
#include "hook/import_patch.hpp"

namespace mlc::adapter::ucx {
namespace {

using Export = int(void* handle, const void* address, std::size_t size, int type,
                   std::uint64_t flags);
using GetEntry = int(const char* name, void** entry, int version, std::uint64_t flags, int* result);

// UCX gets the export from this function each time.
constinit hook::Forward<GetEntry> drivers_get_entry;
constinit std::atomic<Export*> drivers_export{nullptr};

// The range has been widened to whole pages, so its first byte may be in no block. The buffer that
// UCX means starts within a page of it, and blocks are aligned to 256 bytes or more.
bool is_in_managed_pool(const void* address, std::size_t size) {
    constexpr std::size_t kAlignment = 256;
    constexpr std::size_t kLargestPage = 65536;
    for (std::size_t offset = 0; offset < size && offset < kLargestPage; offset += kAlignment) {
        const Buffer buffer(static_cast<const char*>(address) + offset, 1);
        if (buffer.status == MLC_OK && buffer.kind != MLC_KIND_HOST) {
            return is_from_managed_pool(buffer);
        }
    }
    return false;
}

int export_range(void* handle, const void* address, std::size_t size, int type,
                 std::uint64_t flags) {
    if (is_in_managed_pool(address, size)) return cuda::kNotSupported;
    return drivers_export.load()(handle, address, size, type, flags);
}

int get_entry(const char* name, void** entry, int version, std::uint64_t flags, int* result) {
    const int status = drivers_get_entry(name, entry, version, flags, result);
    if (status == 0 && *entry != nullptr &&
        name == std::string_view("cuMemGetHandleForAddressRange")) {
        drivers_export = reinterpret_cast<Export*>(*entry);
        *entry = reinterpret_cast<void*>(export_range);
    }
    return status;
}

}  // namespace

void guard_dma_buf_exports(const Instance& ucx) {
    void* module = find_module(ucx, "libuct_cuda.");
    if (module == nullptr) module = find_module(ucx, "libuct_cuda-");  // as a wheel renames it
    link_map* map = nullptr;
    if (module == nullptr || dlinfo(module, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return;
    // Managed pools are younger than the first form of this function.
    hook::ImportPatch patch = drivers_get_entry.patch("cuGetProcAddress_v2", get_entry);
    if (const std::optional<Text> why_not = hook::patch_imports_of(map->l_ld, {&patch, 1})) {
        log(MLC_LOG_DIAG, "UCX may crash the driver on a managed pool's memory: %s",
            why_not->c_str());
    }
}

}  // namespace mlc::adapter::ucx
