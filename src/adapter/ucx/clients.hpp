// Any program may put its own entries in UCX's memtype cache, by an update or by dispatching an
// event. They need not agree with CUDA, so they are kept where stock keeps them. UCX's cache is
// made for the first of them, and from then on is asked about whatever we have no type for.
#pragma once

#include "adapter/ucx/instance.hpp"

namespace mlc::adapter::ucx {

// The handler of the events that others dispatch. `arg` is the instance.
void hear_client_event(int event_type, Event* event, void* arg);

void update_for_client(Instance& ucx, const MemoryInfo& entry);
void remove_for_client(Instance& ucx, const void* address, std::size_t size);

// Takes our answer, and replaces it if a client has given one.
Status add_client_entries(Instance& ucx, const void* address, std::size_t size, Status status,
                          MemoryInfo& answer);

}  // namespace mlc::adapter::ucx
