#include "adapter/ompi4/ipc.hpp"

#include <cstddef>

#include "adapter/buffer.hpp"
#include "adapter/ompi/abi.hpp"
#include "base/log.hpp"
#include "base/range.hpp"
#include "cuda/driver.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ompi4 {
namespace {

// How mca_rcache_base_registration_t goes on after its parent, which is larger in a debug build.
struct Registration {
    void* cache;
    void* first;
    void* last;
    void* mapping;
};

// Set while MPI is being initialised.
constinit std::size_t registration_offset = 0;

}  // namespace

bool prepare_ipc(void* opal) {
    const auto* type = static_cast<const ompi::Class*>(
        hook::find_variable(opal, "mca_rcache_base_registration_t_class"));
    if (type == nullptr ||
        type->parent != hook::find_variable(opal, "opal_free_list_item_t_class") ||
        type->size < type->parent->size + sizeof(Registration)) {
        return false;
    }
    registration_offset = type->parent->size;
    return true;
}

bool ipc_refuses(const void* address) {
    const Buffer buffer(address, 1);
    if (buffer.status != MLC_OK || (buffer.capabilities & MLC_CAP_LEGACY_IPC) != 0) {
        return false;
    }
    cuda::IpcHandle handle{};
    if (cuda::driver()->get_ipc_handle(&handle, address_of(address)) == cuda::kSuccess)
        return false;
    MLC_TRACE_LOG("ompi4: IPC refuses %p", address);
    return true;
}

bool has_ended(const void* registration) {
    const auto* fields = static_cast<const char*>(registration) + registration_offset;
    return mlc_kind(reinterpret_cast<const Registration*>(fields)->mapping) == MLC_KIND_HOST;
}

}  // namespace mlc::adapter::ompi4
