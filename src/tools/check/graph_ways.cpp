// Graph memory. It has an address once its node exists, but begins and ends when a graph runs.
#include "tools/check/way_families.hpp"

namespace mlc::tools {
namespace {

void destroy_with_lease(Lease& lease, Handle graph) {
    lease.finally([&lease, graph] { lease.cuda.cuGraphDestroy(graph); });
}

Handle create_graph(Lease& lease) {
    Handle graph = nullptr;
    lease.cuda.cuGraphCreate(&graph, 0);
    destroy_with_lease(lease, graph);
    return graph;
}

Handle instantiate(Lease& lease, Handle graph) {
    Handle executable = nullptr;
    lease.cuda.cuGraphInstantiateWithFlags(&executable, graph, 0);
    lease.finally([&lease, executable] { lease.cuda.cuGraphExecDestroy(executable); });
    return executable;
}

Buffer describe(DevicePointer base) { return {base, kLength, MLC_KIND_DEVICE, MLC_ORIGIN_GRAPH}; }

Buffer launch_allocation_node(Lease& lease) {
    Handle graph = create_graph(lease);
    Handle node = nullptr;
    AllocationNode allocation{.size = kLength};
    lease.cuda.cuGraphAddMemAllocNode(&node, graph, nullptr, 0, &allocation);
    lease.cuda.cuGraphLaunch(instantiate(lease, graph), nullptr);
    return describe(allocation.pointer);
}

void graph_node(Lease& lease) { hold_until_free_async(lease, launch_allocation_node(lease)); }

// No call names the buffer at the moment when it ends.
void graph_free_node(Lease& lease) {
    const Buffer buffer = launch_allocation_node(lease);
    lease.hold(buffer);
    Handle graph = create_graph(lease);
    Handle node = nullptr;
    lease.cuda.cuGraphAddMemFreeNode(&node, graph, nullptr, 0, buffer.base);
    Handle executable = instantiate(lease, graph);
    lease.on_release([&lease, executable] { lease.cuda.cuGraphLaunch(executable, nullptr); });
}

void graph_captured(Lease& lease) {
    DevicePointer base = 0;
    capture_and_launch(lease,
                       [&](Stream stream) { lease.cuda.cuMemAllocAsync(&base, kLength, stream); });
    hold_until_free_async(lease, describe(base));
}

constexpr Way kWays[] = {
    {"graph-node", graph_node},
    {"graph-free-node", graph_free_node},
    {"graph-captured", graph_captured},
};

}  // namespace

void capture_and_launch(Lease& lease, const std::function<void(Stream)>& work) {
    Stream stream = nullptr;
    lease.cuda.cuStreamCreate(&stream, kStreamNonBlocking);
    lease.finally([&lease, stream] { lease.cuda.cuStreamDestroy_v2(stream); });

    Handle graph = nullptr;
    lease.cuda.cuStreamBeginCapture_v2(stream, kCaptureThreadLocal);
    try {
        work(stream);
    } catch (const Failure&) {
        lease.cuda.cuStreamEndCapture.attempt(stream, &graph);  // or the next ways fail too
        throw;
    }
    lease.cuda.cuStreamEndCapture(stream, &graph);
    destroy_with_lease(lease, graph);
    lease.cuda.cuGraphLaunch(instantiate(lease, graph), nullptr);
}

std::span<const Way> graph_ways() { return kWays; }

}  // namespace mlc::tools
