// Questions for the dynamic loader.
#pragma once

#include <cstdint>

namespace mlc::hook {

// Changes whenever an object is loaded. Cheap, but takes the loader's list lock.
std::uint64_t load_count();

// A dlopen handle, held for ever, to an object with this soname that is already loaded, by whatever
// path and in whatever scope. Null if there is none.
void* find_loaded(const char* soname);

// The same, but failing that it opens the object that the program itself would get: by the main
// executable's RPATH, LD_LIBRARY_PATH and RUNPATH before the system's, never by ours.
void* open_as_program(const char* soname);

// The C library's own function, past any that is preloaded over it. Null if there is none.
void* from_libc(const char* name);

}  // namespace mlc::hook
