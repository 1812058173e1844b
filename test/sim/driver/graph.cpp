// Graphs. A node's address is fixed when it is added, but is memory only from launch to free.

#include "graph.hpp"

#include "allocation.hpp"
#include "api.hpp"

namespace mlc::sim {
namespace {

constexpr uint64_t kAutoFreeOnLaunch = 1;

struct GraphMemory {
    std::shared_ptr<Heap> heaps[kDeviceCount];
};

Heap& heap_of(Device device) {
    auto& heap = immortal<GraphMemory>().heaps[device];
    if (!heap) {
        heap = std::make_shared<Heap>(std::make_shared<Space>(kPoolArenaSize), Memory::kDevice,
                                      device, Heap::kPooled);
    }
    return *heap;
}

Result add_allocation(Graph& graph, Device device, size_t size, Address& address) {
    if (size == 0 || !is_device(device)) return kInvalidValue;
    const auto piece = heap_of(device).cut(size);
    if (!piece) return kOutOfMemory;
    address = piece->range.begin;
    graph.nodes.push_back({.allocated = piece});
    return kSuccess;
}

bool frees(const std::vector<Node>& nodes, Address address) {
    return std::ranges::any_of(nodes, [&](const Node& node) { return node.freed == address; });
}

Result add_free(Graph& graph, Address address) {
    bool known = allocation_at(address, Origin::kGraph) != nullptr;
    const auto search = [&](const auto& holder) {
        for (const Node& node : holder.nodes) {
            known |= node.allocated && node.allocated->range.begin == address;
        }
    };
    search(graph);
    table<Graph>().for_each(search);
    table<GraphExecutable>().for_each(search);
    if (!known || frees(graph.nodes, address)) return kInvalidValue;
    graph.nodes.push_back({.freed = address});
    return kSuccess;
}

Work work_of(const Node& node) {
    if (node.work) return node.work;
    return [piece = node.allocated, freed = node.freed] {
        if (piece && !allocation_at(piece->range.begin)) publish(piece, Origin::kGraph);
        if (allocation_at(freed, Origin::kGraph)) retract(freed);
        return true;
    };
}

Handle newest_node(const Graph& graph) {
    return pointer_to(address_of(graph.handle) << 16 | graph.nodes.size());
}

}  // namespace

Result capture_node(Stream& stream, Node node) {
    if (stream.capture->invalidated) return kCaptureInvalidated;
    stream.capture->graph->nodes.push_back(std::move(node));
    return kSuccess;
}

Result capture_allocation(Stream& stream, size_t size, Address& address) {
    if (stream.capture->invalidated) return kCaptureInvalidated;
    return add_allocation(*stream.capture->graph, stream.context->device, size, address);
}

Result capture_free(Stream& stream, Address address) {
    return add_free(*stream.capture->graph, address);
}

Result graph_create(Handle& handle, unsigned) {
    handle = add(Graph{});
    return kSuccess;
}

Result graph_destroy(Graph& graph) { return destroy(graph); }

Result graph_add_allocation(Handle& node, Graph& graph, const Handle*, size_t,
                            AllocationNodeParameters& parameters) {
    const Location location = parameters.pool.location;
    if (location.type != Location::kDevice || parameters.pool.handle_types) return kInvalidValue;
    SIM_TRY(add_allocation(graph, location.id, parameters.size, parameters.address));
    node = newest_node(graph);
    return kSuccess;
}

Result graph_add_free(Handle& node, Graph& graph, const Handle*, size_t, Address address) {
    SIM_TRY(add_free(graph, address));
    node = newest_node(graph);
    return kSuccess;
}

Result graph_add_node(Handle& node, Graph& graph, const Handle* after, size_t count,
                      NodeParameters& parameters) {
    switch (parameters.type) {
        case NodeParameters::kAllocation:
            return graph_add_allocation(node, graph, after, count, parameters.allocation);
        case NodeParameters::kFree:
            return graph_add_free(node, graph, after, count, parameters.freed);
    }
    return kNotSupported;
}

Result graph_add_node_v2(Handle& node, Graph& graph, const Handle* after, const void*, size_t count,
                         NodeParameters& parameters) {
    return graph_add_node(node, graph, after, count, parameters);
}

Result graph_instantiate(Handle& handle, Graph& graph) {
    return graph_instantiate_with_flags(handle, graph, 0);
}

Result graph_instantiate_with_flags(Handle& handle, Graph& graph, uint64_t flags) {
    handle = add(GraphExecutable{{}, graph.nodes, (flags & kAutoFreeOnLaunch) != 0});
    return kSuccess;
}

Result graph_executable_destroy(GraphExecutable& executable) { return destroy(executable); }

Result graph_launch(GraphExecutable& executable, Stream& stream) {
    SIM_TRY(check_not_capturing(stream));
    // What outlives the graph exists from now, so that work queued behind the launch can name it.
    for (const Node& node : executable.nodes) {
        if (!node.allocated || frees(executable.nodes, node.allocated->range.begin)) continue;
        if (allocation_at(node.allocated->range.begin) && !executable.frees_on_launch) {
            return kInvalidValue;
        }
        publish(node.allocated, Origin::kGraph);
    }
    for (const Node& node : executable.nodes) {
        if (node.allocated && !frees(executable.nodes, node.allocated->range.begin)) continue;
        SIM_TRY(submit(stream, work_of(node)));
    }
    return kSuccess;
}

Result user_object_create(Handle& handle, void* argument, void (*destructor)(void*), unsigned count,
                          unsigned flags) {
    constexpr unsigned kNoDestructorSync = 1;
    if (!destructor || count == 0 || flags != kNoDestructorSync) return kInvalidValue;
    handle = add(UserObject{{}, {argument, destructor}});
    return kSuccess;
}

// A node that does nothing holds it, so executables and launches do too. Only the moving of an
// object's one reference is simulated.
Result graph_retain_user_object(Graph& graph, UserObject& object, unsigned count, unsigned flags) {
    constexpr unsigned kMove = 1;
    if (count != 1 || flags != kMove) return kNotSupported;
    graph.nodes.push_back({.work = [life = object.life] { return true; }});
    return destroy(object);
}

Result graph_memory_trim(Ordinal device) {
    heap_of(device).trim_to(0);
    return kSuccess;
}

}  // namespace mlc::sim
