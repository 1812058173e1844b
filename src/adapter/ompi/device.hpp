// Which GPU this rank uses, learnt by watching the program: never guessed, and never by making a
// context. What Open MPI would do in a context at its start waits until then.
#pragma once

#include <optional>

#include "adapter/ompi/abi.hpp"

namespace mlc::adapter::ompi {

// Takes over the slots that need a context. False, with nothing changed, if the CUDA component in
// library `component` is not laid out as expected.
[[nodiscard]] bool defer_context_use(Accelerator& table, void* component);

// Streams and events that come into being on first use.
int new_handle(int device, Handle** handle);

// The device of this thread's context, or else of the last that we saw.
std::optional<int> device_in_use();

// Open MPI is about to copy GPU memory, and this thread has a context.
void note_gpu_buffer();

}  // namespace mlc::adapter::ompi
