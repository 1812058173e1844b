#pragma once

#include "base/private.hpp"
#include "hook/elf_object.hpp"
#include "hook/object_refs.hpp"

namespace mlc::hook {

// The function that a call through the slot reaches, or will reach once the loader has bound it. It
// is never a stub of a procedure linkage table: forwarding to one would either let the resolver
// overwrite our patch, or come back to the hook. Null if nothing defines the symbol.
MLC_PRIVATE void* destination_of(const ObjectRef& importer, const Import& import);

}  // namespace mlc::hook
