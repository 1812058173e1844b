/* libucm_cuda.so.0, which UCX loads from UCX_PLUGIN_PATH in place of its own CUDA hooks. The work
 * is done in libmemlocus-mpi, so that a process which also preloads that has one adapter, not two.
 */
#include "adapter/ucx/plugin.h"

__attribute__((constructor)) static void loaded(void) { mlc_internal_ucx_plugin_loaded(); }
