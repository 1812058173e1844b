// Finds and opens libraries through the dynamic loader.
#pragma once

namespace mlc::hook {

// A dlopen handle, never closed, to an object with this soname that is already loaded, from any
// path and in any scope. Null if there is none.
void* find_loaded(const char* soname);

// The same, but if there is none it opens the object that the program itself would get: by the main
// executable's RPATH, LD_LIBRARY_PATH and RUNPATH before the system's, never by ours.
void* open_as_program(const char* soname);

// The C library's own function, even if a preloaded library replaces it. Null if there is none.
void* from_libc(const char* name);

}  // namespace mlc::hook
