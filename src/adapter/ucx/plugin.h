#ifndef MLC_ADAPTER_UCX_PLUGIN_H
#define MLC_ADAPTER_UCX_PLUGIN_H

#include "memlocus.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Between our own two libraries; no part of the public API. `loader` is an address in libucs. */
MLC_API void mlc_internal_ucx_plugin_loaded(const void* loader);

#ifdef __cplusplus
}
#endif

#endif
