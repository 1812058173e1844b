// A buffer's way, with the reason for it.
#pragma once

#include <cstdint>

namespace mlc::route {

enum class Way : std::uint8_t {
    kDirect,     // the call is left as it is
    kDeviceHop,  // through staging on the GPU, which any transport can share
    kHostHop,    // through pinned memory
    kAsHost,     // through host memory, by the CPU
    kKernel,     // one kernel does the call's work, and the MPI moves nothing
};

constexpr const char* name_of(Way way) {
    constexpr const char* kNames[] = {"direct", "device hop", "host hop", "as host", "kernel"};
    return kNames[static_cast<int>(way)];
}

// Why a buffer goes directly, or else why it does not.
enum class Reason : std::uint8_t {
    kHostMemory,
    kRoutingOff,
    kUnknownMpi,
    kMpiIsQuick,
    kShareable,
    kNoIpc,
    kNoDeviceHop,
    kNoStaging,
    kBusyStream,
    kInWindow,
    kTooManyBytes,
    kNoCuda,
    kComputed,
    kScattered,
    kWithinRank,
    kSlowBroadcast,
    kDatatype,
    kNew,
    kUnshareable,
    kManaged,
    kOnCpu,
    kNeedsNoRoom,
    kOnePass,
    kHeldBack,
};

constexpr const char* explain(Reason reason) {
    using enum Reason;
    switch (reason) {
        case kHostMemory: return "host memory";
        case kRoutingOff: return "routing is off";
        case kUnknownMpi: return "memlocus does not know this MPI";
        case kMpiIsQuick: return "the MPI is as quick by itself";
        case kShareable: return "long-lived memory, which IPC can share";
        case kNoIpc: return "the MPI has no IPC";
        case kNoDeviceHop: return "a device hop is not safe here";
        case kNoStaging: return "there was no room for staging";
        case kBusyStream: return "the default stream was busy";
        case kInWindow: return "a peer may read it through the window";
        case kTooManyBytes: return "its parts exceed what an int can displace";
        case kNoCuda: return "the MPI cannot take GPU memory here";
        case kComputed: return "the MPI computes on the CPU";
        case kScattered: return "the MPI misreads memory that spans allocations";
        case kWithinRank: return "the data stays within the rank";
        case kSlowBroadcast: return "the MPI broadcasts through the host in small pieces";
        case kDatatype: return "the MPI copies a datatype block by block";
        case kNew: return "a new allocation, which a peer would keep mapped";
        case kUnshareable: return "IPC cannot share pool, VMM or graph memory, or variables";
        case kManaged: return "IPC cannot share managed memory";
        case kOnCpu: return "managed memory whose pages are on the CPU";
        case kNeedsNoRoom: return "UCX's own staging could wait for room on the GPU";
        case kOnePass: return "the ranks reduce in one pass";
        case kHeldBack: return "--check-sync holds it back until the GPU's work has ended";
    }
    return "";
}

struct Choice {
    bool operator==(const Choice&) const = default;

    Way way = Way::kDirect;
    Reason reason = Reason::kHostMemory;
};

}  // namespace mlc::route
