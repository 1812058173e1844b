#include "adapter/ompi4/ipc.hpp"

#include <cstddef>

#include "adapter/buffer.hpp"
#include "adapter/core_access.hpp"
#include "adapter/symbols.hpp"

namespace mlc::adapter::ompi4 {
namespace {

// opal_class_t
struct Class {
    const char* name;
    const Class* parent;
    void* constructor;
    void* destructor;
    int initialized;
    int depth;
    void* constructors;
    void* destructors;
    std::size_t size;
};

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

// Set while MPI is being initialised.
struct Functions {
    int (*get_handle)(IpcHandle*, const void*);
    int (*close_handle)(void*);
};
constinit Functions call{};
constinit std::size_t registration_offset = 0;

}  // namespace

bool prepare_ipc(void* driver, void* opal) {
    const auto* type =
        static_cast<const Class*>(find_variable(opal, "mca_rcache_base_registration_t_class"));
    if (type == nullptr || type->parent != find_variable(opal, "opal_free_list_item_t_class") ||
        type->size < type->parent->size + sizeof(Registration)) {
        return false;
    }
    registration_offset = type->parent->size;
    return bind(driver, "cuIpcGetMemHandle", call.get_handle) &&
           bind(driver, "cuIpcCloseMemHandle", call.close_handle);
}

// Under --zero-copy the call takes more than the driver does, so the capability cannot say no.
bool ipc_refuses(const void* address) {
    const Buffer buffer(address, 1);
    if (buffer.status == MLC_OK && (buffer.capabilities & MLC_CAP_LEGACY_IPC) != 0) return false;
    IpcHandle handle{};
    if (call.get_handle(&handle, address) == 0) return false;
    MLC_ADAPTER_LOG(MLC_LOG_TRACE, "ompi4: IPC refuses %p", address);
    return true;
}

// The mapping has ended with its context, or --zero-copy has closed it early. The latter still
// counts on the call; the former fails it, which is no news to the user.
bool close_if_unmapped(const void* registration) {
    const auto* fields = static_cast<const char*>(registration) + registration_offset;
    void* mapping = reinterpret_cast<const Registration*>(fields)->mapping;
    if (mlc_kind(mapping) == MLC_KIND_DEVICE) return false;
    call.close_handle(mapping);
    return true;
}

}  // namespace mlc::adapter::ompi4
