#include "sender.hpp"

#include <vector>

namespace transport {
namespace {

// Says in the request how to map the allocation, and returns the descriptor that goes with it.
Descriptor export_allocation(const mlc_info_t& info, mlc_path_t path, Request& request) {
    const CUdeviceptr base = address_of(info.base);
    if (path == MLC_PATH_LEGACY_IPC) {
        request.source = Source::kLegacyIpc;
        CHECK_CUDA(cuIpcGetMemHandle, &request.ipc_handle, base);
        return {};
    }

    int fd = -1;
    if (info.origin == MLC_ORIGIN_POOL || info.origin == MLC_ORIGIN_POOL_IMPORT) {
        request.source = Source::kPool;
        CHECK_CUDA(cuPointerGetAttribute, &request.pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, base);
        CHECK_CUDA(cuMemPoolExportToShareableHandle, &fd, request.pool, kHandleType, 0);
        Descriptor pool(fd);
        CHECK_CUDA(cuMemPoolExportPointer, &request.pool_pointer, base);
        return pool;
    }

    request.source = Source::kVmm;
    request.mapping_length = info.length;
    CUmemGenericAllocationHandle chunk = 0;
    CHECK_CUDA(cuMemRetainAllocationHandle, &chunk, info.base);
    const CUresult exported = cuMemExportToShareableHandle(&fd, chunk, kHandleType, 0);
    cuMemRelease(chunk);
    check(exported, "cuMemExportToShareableHandle");
    return Descriptor(fd);
}

}  // namespace

Sender::Sender(Channel channel) : channel_(std::move(channel)) {
    try {
        frees_.emplace(MLC_EVENT_FREE,
                       [this](const mlc_event_t& event) { forget(event.info->id); });
    } catch (const memlocus::Error& error) {
        // With events switched off nothing is cacheable, and so there is nothing to forget.
        if (error.status() != MLC_ERR_UNSUPPORTED) throw;
    }
}

mlc_route_t Sender::route(const void* data, std::size_t length) {
    return memlocus::route(data, length, MLC_PEER_THIS_NODE);
}

Delivery Sender::send(const void* data, std::size_t length) {
    return send(data, length, route(data, length).paths[0]);
}

Delivery Sender::send(const void* data, std::size_t length, mlc_path_t path) {
    memlocus::Marker::of_context().wait();  // any stream may still be writing the buffer
    if (path != MLC_PATH_STAGED) return {path, send_mapped(data, length, path)};
    send_staged(data, length);
    return {path, false};
}

void Sender::send_staged(const void* data, std::size_t length) {
    std::vector<char> bytes(length);
    CHECK_CUDA(cuMemcpy, address_of(bytes.data()), address_of(data), length);
    Request request{};
    request.source = Source::kStaged;
    request.length = length;

    const std::lock_guard lock(mutex_);
    channel_.write(&request, sizeof request);
    channel_.write(bytes.data(), length);
    await_reply();
}

bool Sender::send_mapped(const void* data, std::size_t length, mlc_path_t path) {
    // Handles name whole allocations, such as the slab that a pool cut this buffer from.
    const mlc_info_t info = memlocus::query(data, length);
    Request request{};
    request.source = Source::kMapped;
    request.keep = (info.capabilities & MLC_CAP_CACHEABLE) != 0;
    request.id = info.id;
    request.offset = info.offset;
    request.length = length;

    const std::lock_guard lock(mutex_);
    const auto known = mapped_.find(info.id);
    const bool was_mapped = known != mapped_.end() && known->second == path;
    const Descriptor shared = was_mapped ? Descriptor() : export_allocation(info, path, request);
    mapped_.erase(info.id);  // a receiver that fails unmaps it
    channel_.write(&request, sizeof request, shared.get());
    await_reply();
    if (request.keep) mapped_[info.id] = path;
    return was_mapped;
}

// Runs on the freeing thread, before the driver takes the memory back.
void Sender::forget(std::uint64_t id) noexcept {
    const std::lock_guard lock(mutex_);
    if (mapped_.erase(id) == 0) return;
    Request request{};
    request.source = Source::kNone;
    request.id = id;
    try {
        channel_.write(&request, sizeof request);
        await_reply();
    } catch (const std::exception&) {
        mapped_.clear();  // the receiver has gone, and its mappings with it
    }
}

void Sender::await_reply() const {
    Reply reply{};
    channel_.read(&reply, sizeof reply);
    if (reply.error[0] != '\0') throw Error(std::string("in the receiver, ") + reply.error);
}

}  // namespace transport
