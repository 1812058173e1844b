// A transport's copy within a GPU finds no room beside a kernel that fills it, and that kernel may
// be waiting for the message. So we do those for which stock would have gone through the host: the
// ones that a slab brings about, whether it is ours or a peer's.
#pragma once

#include "transfer/detours.hpp"

namespace mlc::transfer {

Gpu* gpu_with_slab_at(Address address);

// Does the copy at once, or returns false.
bool guard_copy(const WantedCopy& copy, cuda::Stream stream);

// For a transport that would not have used IPC at all.
void guard_all_ipc_copies();

// For UCX, which reaches a peer's slab by way of fragments of its own. Its copies with any memory
// that is not exempt are then guarded too.
using Exemption = bool (*)(const mlc_info_t& memory);
void guard_fragments(Exemption is_exempt);

}  // namespace mlc::transfer
