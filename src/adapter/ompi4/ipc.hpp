// Keeps smcuda from the IPC calls that would fail: it takes those for fatal, or crashes in them.
#pragma once

namespace mlc::adapter::ompi4 {

// Finds what the rest needs in libopen-pal.
[[nodiscard]] bool prepare_ipc(void* opal);

// Whether legacy IPC refuses the memory at `address`.
bool ipc_refuses(const void* address);

// Whether the peer's memory that `registration` maps has been unmapped by the end of its context.
bool has_ended(const void* registration);

}  // namespace mlc::adapter::ompi4
