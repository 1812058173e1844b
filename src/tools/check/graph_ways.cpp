// Graph memory. It has an address once its node exists, but begins and ends when a graph runs.
#include "tools/check/ways.hpp"

namespace mlc::tools {
namespace {

void adopt(Lease& lease, Handle graph) {
    lease.finally([&lease, graph] { lease.cuda.cuGraphDestroy(graph); });
}

Handle create_graph(Lease& lease) {
    Handle graph = nullptr;
    lease.cuda.cuGraphCreate(&graph, 0);
    adopt(lease, graph);
    return graph;
}

Handle instantiate(Lease& lease, Handle graph) {
    Handle executable = nullptr;
    lease.cuda.cuGraphInstantiateWithFlags(&executable, graph, 0);
    lease.finally([&lease, executable] { lease.cuda.cuGraphExecDestroy(executable); });
    return executable;
}

Buffer launch(Lease& lease, Handle graph, DevicePointer base) {
    lease.cuda.cuGraphLaunch(instantiate(lease, graph), nullptr);
    return {base, kLength, MLC_KIND_DEVICE, MLC_ORIGIN_GRAPH};
}

Buffer launch_allocation_node(Lease& lease) {
    Handle graph = create_graph(lease);
    Handle node = nullptr;
    AllocationNode allocation{.length = kLength};
    lease.cuda.cuGraphAddMemAllocNode(&node, graph, nullptr, 0, &allocation);
    return launch(lease, graph, allocation.address);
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
    Stream stream = nullptr;
    lease.cuda.cuStreamCreate(&stream, kStreamNonBlocking);
    lease.finally([&lease, stream] { lease.cuda.cuStreamDestroy_v2(stream); });

    DevicePointer base = 0;
    Handle graph = nullptr;
    lease.cuda.cuStreamBeginCapture_v2(stream, kCaptureThreadLocal);
    const Result allocated = lease.cuda.cuMemAllocAsync.attempt(&base, kLength, stream);
    const Result captured = lease.cuda.cuStreamEndCapture.attempt(stream, &graph);
    require("cuMemAllocAsync", allocated);
    require("cuStreamEndCapture", captured);
    adopt(lease, graph);
    hold_until_free_async(lease, launch(lease, graph, base));
}

constexpr Way kWays[] = {
    {"graph-node", graph_node},
    {"graph-free-node", graph_free_node},
    {"graph-captured", graph_captured},
};

}  // namespace

std::span<const Way> graph_ways() { return kWays; }

}  // namespace mlc::tools
