// Which CUDA transports the settings of this process's UCX and MPI allow. The questions may be
// asked in a signal handler.
#pragma once

#include "base/private.hpp"

namespace mlc::stack {

// "cuda_copy" or "cuda_ipc", by UCX_TLS in the environment or in ucx.conf.
MLC_PRIVATE bool ucx_allows(const char* transport);

// Open MPI's own value of its setting "btl", wherever it came from. Null is empty.
MLC_PRIVATE void note_open_mpi_btl(const char* list);
bool open_mpi_allows_smcuda();

MLC_PRIVATE bool mpich_allows_gpu();

}  // namespace mlc::stack
