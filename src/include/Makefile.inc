include_HEADERS = src/include/memlocus.h src/include/memlocus.hpp

# Projects that bundle memlocus with a copy of release 0.1's memlocus.m4 look for the headers here.
EXTRA_DIST += src/api/memlocus.h src/api/memlocus.hpp
