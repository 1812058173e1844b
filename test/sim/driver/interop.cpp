#include "interop.hpp"

#include <unistd.h>

#include <span>

#include "allocation.hpp"
#include "api.hpp"
#include "context.hpp"

namespace mlc::sim {
namespace {

const Allocation* map_file(const std::shared_ptr<File>& file, Range part, Origin origin) {
    const Context& context = current().owner();
    const auto block = mirror(context.space, context.device, file, part);
    if (!block) return nullptr;
    const Range range = Range::at(block->range.begin, part.length());
    return &publish(std::make_shared<Piece>(range, block), origin, &context);
}

void unmap(GraphicsResource& resource) {
    if (const auto piece = resource.mapped.lock()) retract(piece->range.begin);
    resource.mapped.reset();
}

Result check_resources(std::span<const Handle> handles, bool mapped) {
    for (Handle handle : handles) {
        const auto resource = table<GraphicsResource>().find(handle);
        if (!resource) return kInvalidHandle;
        if (resource->mapped.expired() == mapped) return mapped ? kNotMapped : kAlreadyMapped;
    }
    return kSuccess;
}

}  // namespace

// On success the descriptor is the driver's.
Result external_import(Handle& handle, const ExternalMemoryDescription& description) {
    if (description.type != ExternalMemoryDescription::kOpaqueFd) return kNotSupported;
    const auto file = File::receive(description.fd);
    if (!file || description.size == 0 || description.size > file->size()) return kInvalidValue;
    close(description.fd);
    handle = add(ExternalMemory{{}, file, description.size});
    return kSuccess;
}

Result external_map(Address& address, ExternalMemory& memory,
                    const ExternalBufferDescription& description) {
    const Range part = Range::at(description.offset, description.size);
    if (part.empty() || part.end > memory.size) return kInvalidValue;
    const Allocation* allocation = map_file(memory.file, part, Origin::kExternal);
    if (!allocation) return kOutOfMemory;
    address = allocation->range().begin;
    return kSuccess;
}

Result external_destroy(ExternalMemory& memory) { return destroy(memory); }

Result graphics_map(unsigned count, const Handle& first, Stream&) {
    SIM_TRY(check_resources({&first, count}, false));
    for (Handle handle : std::span(&first, count)) {
        GraphicsResource& resource = *table<GraphicsResource>().find(handle);
        const auto* allocation = map_file(resource.file, {0, resource.size}, Origin::kGraphics);
        if (!allocation) return kOutOfMemory;
        resource.mapped = allocation->piece;
    }
    return kSuccess;
}

Result graphics_unmap(unsigned count, const Handle& first, Stream&) {
    SIM_TRY(check_resources({&first, count}, true));
    for (Handle handle : std::span(&first, count)) unmap(*table<GraphicsResource>().find(handle));
    return kSuccess;
}

Result graphics_get_pointer(Address* address, size_t* size, GraphicsResource& resource) {
    const auto piece = resource.mapped.lock();
    if (!piece) return kNotMapped;
    set_optional(address, piece->range.begin);
    set_optional(size, resource.size);
    return kSuccess;
}

Result graphics_unregister(GraphicsResource& resource) {
    unmap(resource);
    return destroy(resource);
}

}  // namespace mlc::sim
