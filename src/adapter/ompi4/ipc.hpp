// Keeps smcuda from the IPC calls that would fail: it takes those for fatal, or crashes in them.
#pragma once

namespace mlc::adapter::ompi4 {

// Finds what the rest needs in the driver and in libopen-pal.
[[nodiscard]] bool prepare_ipc(void* driver, void* opal);

// Whether legacy IPC refuses the memory at `address`.
bool ipc_refuses(const void* address);

// Takes a registration of a peer's memory. False, with nothing done, if that is still mapped.
bool close_if_unmapped(const void* registration);

}  // namespace mlc::adapter::ompi4
