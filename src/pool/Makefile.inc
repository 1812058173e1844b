noinst_LTLIBRARIES += src/pool/libpool.la
src_pool_libpool_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_pool_libpool_la_SOURCES = \
    src/pool/block.cpp src/pool/block.hpp \
    src/pool/calls.cpp src/pool/calls.hpp \
    src/pool/capture.cpp src/pool/capture.hpp \
    src/pool/driver_backing.cpp src/pool/driver_backing.hpp \
    src/pool/free_lists.hpp \
    src/pool/handles.hpp \
    src/pool/heap.cpp src/pool/heap.hpp \
    src/pool/lock.cpp src/pool/lock.hpp \
    src/pool/marker.cpp src/pool/marker.hpp \
    src/pool/owner.cpp src/pool/owner.hpp \
    src/pool/pool.hpp \
    src/pool/pools.cpp src/pool/pools.hpp \
    src/pool/slab_backing.cpp src/pool/slab_backing.hpp \
    src/pool/storage.hpp
