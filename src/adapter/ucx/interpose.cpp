// The UCX functions that the adapter stands in front of.
#include "adapter/support.hpp"
#include "adapter/ucx/abi.hpp"
#include "adapter/ucx/feed.hpp"
#include "memlocus.h"

using namespace mlc::adapter::ucx;  // NOLINT(google-build-using-namespace)

// Every UCX cache starts with this call, however and whenever UCX came to be loaded.
extern "C" MLC_API Status ucm_set_event_handler(int events, int priority, Callback callback,
                                                void* arg) {
    static constinit mlc::adapter::Original original{"ucm_set_event_handler", "libucm.so.0"};
    auto* add = original.get<decltype(ucm_set_event_handler)>(__builtin_return_address(0));
    if (add == nullptr) return kUnsupported;
    if ((events & kMemoryTypeEvents) != 0) attach();
    return add(events, priority, callback, arg);
}
