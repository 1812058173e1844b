#include "adapter/ompi4/ipc.hpp"

#include <cstddef>

#include "adapter/buffer.hpp"
#include "adapter/core_access.hpp"
#include "adapter/ompi/abi.hpp"
#include "adapter/symbols.hpp"

namespace mlc::adapter::ompi4 {
namespace {

// How mca_rcache_base_registration_t goes on after its parent, which is larger in a debug build.
struct Registration {
    void* cache;
    void* first;
    void* last;
    void* mapping;
};

struct IpcHandle {
    char bytes[64];
};
using GetHandle = int(IpcHandle*, const void*);

// Set while MPI is being initialised.
constinit GetHandle* get_handle = nullptr;
constinit bool has_zero_copy = false;
constinit std::size_t registration_offset = 0;

}  // namespace

bool prepare_ipc(void* driver, void* opal) {
    const auto* type = static_cast<const ompi::Class*>(
        find_variable(opal, "mca_rcache_base_registration_t_class"));
    if (type == nullptr || type->parent != find_variable(opal, "opal_free_list_item_t_class") ||
        type->size < type->parent->size + sizeof(Registration)) {
        return false;
    }
    registration_offset = type->parent->size;
    has_zero_copy = is_enabled("MEMLOCUS_ZERO_COPY");
    return bind(driver, "cuIpcGetMemHandle", get_handle);
}

// --zero-copy gives a handle to VMM memory, but only if Open MPI itself asks.
bool ipc_refuses(const void* address) {
    const Buffer buffer(address, 1);
    if (buffer.status != MLC_OK || (buffer.capabilities & MLC_CAP_LEGACY_IPC) != 0 ||
        (has_zero_copy && buffer.kind == MLC_KIND_DEVICE && buffer.origin == MLC_ORIGIN_VMM)) {
        return false;
    }
    IpcHandle handle{};
    if (get_handle(&handle, address) == 0) return false;
    MLC_ADAPTER_LOG(MLC_LOG_TRACE, "ompi4: IPC refuses %p", address);
    return true;
}

// --zero-copy closes mappings early, and still counts on Open MPI's own call.
bool has_ended(const void* registration) {
    const auto* fields = static_cast<const char*>(registration) + registration_offset;
    return !has_zero_copy &&
           mlc_kind(reinterpret_cast<const Registration*>(fields)->mapping) == MLC_KIND_HOST;
}

}  // namespace mlc::adapter::ompi4
