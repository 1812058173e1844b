// Tells a transport's calls of the driver from the program's own, by the object that they come
// from.
#pragma once

namespace mlc::zero_copy {

enum class Transport {
    kNone,
    kUcx,
    kOpenMpi,  // its IPC code: the registration caches of version 5, or 4's common CUDA library
};

// The first question about an address takes the loader's lock.
Transport transport_at(const void* caller);

}  // namespace mlc::zero_copy
