// The functions that this library exports to stand in front of another's.
//
// A program may ask whether it has UCX or Open MPI, by dlsym or a weak reference. So that we do not
// answer for them, an export is withdrawn for as long as no other object defines its name.
// Everything here is called under the loader's list lock.
#pragma once

#include "adapter/load_order.hpp"

namespace mlc::adapter {

// Our function that stands in front of `name`, withdrawn or not; null if there is none.
const void* interposer_of(const LoadOrder& order, const char* name);

// Whether one of `objects`, other than this library, defines a function that we stand in front of.
bool has_originals(const LoadOrder& order, LoadOrder::Objects objects);

// If the symbol table cannot be written, both leave it as it is.
void withdraw_idle_exports(const LoadOrder& order);
void restore_needed_exports(const LoadOrder& order);

}  // namespace mlc::adapter
