// Tells whether the dynamic loader has loaded anything.
#pragma once

#include <cstdint>

#include "base/private.hpp"

namespace mlc::hook {

// Changes whenever an object is loaded. Takes the loader's list lock.
MLC_PRIVATE std::uint64_t load_count();

// True only if load_count() would return `count`. Takes no lock and writes nothing. It can be false
// although nothing has been loaded: until load_count() is next called, or always with a C library
// that keeps no such counter.
bool load_count_is(std::uint64_t count);

}  // namespace mlc::hook
