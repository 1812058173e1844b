#include "adapter/ucx/dma_buf.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <optional>
#include <string_view>

#include "adapter/buffer.hpp"
#include "adapter/symbols.hpp"
#include "hook/elf_object.hpp"
#include "hook/writable_pages.hpp"

namespace mlc::adapter::ucx {
namespace {

using Export = int(void* handle, const void* address, std::size_t size, int type,
                   std::uint64_t flags);
using GetEntry = int(const char* name, void** entry, int version, std::uint64_t flags, int* result);

// UCX gets the export from this function each time. Managed pools are younger than its first form.
constexpr std::string_view kGetEntry = "cuGetProcAddress_v2";
constexpr int kCudaNotSupported = 801;

constinit std::atomic<GetEntry*> drivers_get_entry{nullptr};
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
    if (is_in_managed_pool(address, size)) return kCudaNotSupported;
    return drivers_export.load()(handle, address, size, type, flags);
}

int get_entry(const char* name, void** entry, int version, std::uint64_t flags, int* result) {
    const int status = drivers_get_entry.load()(name, entry, version, flags, result);
    if (status == 0 && *entry != nullptr &&
        name == std::string_view("cuMemGetHandleForAddressRange")) {
        drivers_export = reinterpret_cast<Export*>(*entry);
        *entry = reinterpret_cast<void*>(export_range);
    }
    return status;
}

void** slot_in(const link_map& module) {
    void** slot = nullptr;
    hook::for_each_object([&](const hook::Object& object, const char* /*path*/) {
        if (object.dynamic_section() != module.l_ld) return;
        object.for_each_import([&](const hook::Import& import) {
            if (import.name == kGetEntry) slot = import.slot;
        });
    });
    return slot;
}

}  // namespace

void guard_dma_buf_exports(const Copy& copy) {
    void* module = find_module(copy, "libuct_cuda.");
    if (module == nullptr) module = find_module(copy, "libuct_cuda-");  // as a wheel renames it
    link_map* map = nullptr;
    GetEntry* original = nullptr;
    if (!bind(module, kGetEntry.data(), original) ||
        dlinfo(module, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
        return;
    }
    void** slot = slot_in(*map);
    if (slot == nullptr || *slot == reinterpret_cast<void*>(get_entry)) return;
    drivers_get_entry = original;

    std::optional<Text> why_not;
    hook::with_loader_lock([&] {
        hook::WritablePages pages;
        pages.add(Range::at(address_of(static_cast<void*>(slot)), sizeof *slot));
        why_not = pages.open();
        if (!why_not) __atomic_store_n(slot, reinterpret_cast<void*>(get_entry), __ATOMIC_RELEASE);
    });
    if (why_not) {
        mlc_log(MLC_LOG_DIAG, "UCX may crash the driver on a managed pool's memory: %s",
                why_not->c_str());
    }
}

}  // namespace mlc::adapter::ucx
