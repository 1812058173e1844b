// Assertions, which are checked only in a build configured with --enable-debug.
#pragma once

#include "base/private.hpp"

namespace mlc {

#ifdef MLC_DEBUG
constexpr bool kDebugBuild = true;
#else
constexpr bool kDebugBuild = false;
#endif

[[noreturn, gnu::cold]] MLC_PRIVATE void assertion_failed(const char* condition, const char* file,
                                                          int line);

}  // namespace mlc

// The condition is compiled in every build, so that it cannot rot, and must have no side effect.
#define MLC_ASSERT(condition)                                                                     \
    (::mlc::kDebugBuild && !(condition) ? ::mlc::assertion_failed(#condition, __FILE__, __LINE__) \
                                        : static_cast<void>(0))
