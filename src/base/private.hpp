// The private interface: what libmemlocus exports to libmemlocus-mpi, which is built and installed
// with it. It changes freely.
#pragma once

// Protected, so that a second copy of the core in the process never takes over our own calls. A
// reference with that visibility must be resolved in its own library, so the user's has none.
#ifdef MLC_USES_PRIVATE_INTERFACE
#define MLC_PRIVATE
#else
#define MLC_PRIVATE __attribute__((visibility("protected")))
#endif
