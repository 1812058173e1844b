#pragma once

#include "memlocus.h"

namespace mlc {

constexpr const char* name_of(mlc_kind_t kind) {
    switch (kind) {
        case MLC_KIND_UNKNOWN: break;
        case MLC_KIND_HOST: return "host";
        case MLC_KIND_PINNED: return "pinned";
        case MLC_KIND_DEVICE: return "device";
        case MLC_KIND_MANAGED: return "managed";
    }
    return "unknown";
}

constexpr const char* name_of(mlc_origin_t origin) {
    switch (origin) {
        case MLC_ORIGIN_UNKNOWN: break;
        case MLC_ORIGIN_PLAIN: return "plain";
        case MLC_ORIGIN_REGISTERED: return "registered";
        case MLC_ORIGIN_POOL: return "pool";
        case MLC_ORIGIN_VMM: return "vmm";
        case MLC_ORIGIN_GRAPH: return "graph";
        case MLC_ORIGIN_VARIABLE: return "variable";
        case MLC_ORIGIN_IPC_IMPORT: return "ipc-import";
        case MLC_ORIGIN_POOL_IMPORT: return "pool-import";
        case MLC_ORIGIN_EXTERNAL: return "external";
    }
    return "unknown";
}

// To follow "memory from".
constexpr const char* maker_of(mlc_origin_t origin) {
    switch (origin) {
        case MLC_ORIGIN_UNKNOWN: break;
        case MLC_ORIGIN_PLAIN: return "cudaMalloc or its kin";
        case MLC_ORIGIN_REGISTERED: return "cudaHostRegister";
        case MLC_ORIGIN_POOL: return "a CUDA pool";
        case MLC_ORIGIN_VMM: return "cuMemMap";
        case MLC_ORIGIN_GRAPH: return "a graph";
        case MLC_ORIGIN_VARIABLE: return "a module's variable";
        case MLC_ORIGIN_IPC_IMPORT:
        case MLC_ORIGIN_POOL_IMPORT: return "another process";
        case MLC_ORIGIN_EXTERNAL: return "another API";
    }
    return "a call that no hook saw";
}

}  // namespace mlc
