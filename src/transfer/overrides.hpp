// What src/transfer puts in front of the driver's entries, where those are patched.
#pragma once

#include "memlocus.h"

namespace mlc::transfer {

// A transport's copy between an IPC mapping and other memory of the same GPU finds no room beside a
// kernel that fills the GPU. So we do those for which stock would have gone through the host.

void guard_slab_copies();

// False in a hook mode that patches no entry. CUDA must have started.
bool can_guard_ipc_copies();  // the other memory is our staging

// The other memory is any that is not exempt.
using Exemption = bool (*)(const mlc_info_t& memory);
void guard_all_ipc_copies(Exemption is_exempt = nullptr);

// For drivers without context events: the program's own wait shows that its context is idle.
void load_kernels_after_context_waits();

}  // namespace mlc::transfer
