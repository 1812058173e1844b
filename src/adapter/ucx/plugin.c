/* libucm_cuda.so.0, which UCX loads from UCX_PLUGIN_PATH in place of its own CUDA hooks. The work
 * is done in libmemlocus-mpi, so that a process which also preloads that has one adapter, not two.
 */
#include "adapter/ucx/plugin.h"

/* Each copy of UCX that loads a module calls this. It returns a ucs_status_t. */
MLC_API signed char ucs_module_global_init(void);

signed char ucs_module_global_init(void) {
    mlc_internal_ucx_plugin_loaded(__builtin_return_address(0));
    return 0;
}
