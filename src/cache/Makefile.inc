noinst_LTLIBRARIES += src/cache/libcache.la
src_cache_libcache_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_cache_libcache_la_SOURCES = \
    src/cache/address_map.cpp src/cache/address_map.hpp \
    src/cache/address_set.cpp src/cache/address_set.hpp \
    src/cache/allocation.hpp \
    src/cache/arena.cpp src/cache/arena.hpp \
    src/cache/entry.hpp \
    src/cache/fast_path.hpp \
    src/cache/host_map.cpp src/cache/host_map.hpp \
    src/cache/kind_table.cpp src/cache/kind_table.hpp \
    src/cache/reclaim.cpp src/cache/reclaim.hpp \
    src/cache/records.cpp src/cache/records.hpp \
    src/cache/regions.cpp src/cache/regions.hpp \
    src/cache/runs.hpp \
    src/cache/territory.cpp src/cache/territory.hpp
