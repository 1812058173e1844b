noinst_LTLIBRARIES += src/pool/libpool.la
src_pool_libpool_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_pool_libpool_la_SOURCES = \
    src/pool/block.hpp \
    src/pool/block_index.cpp src/pool/block_index.hpp \
    src/pool/driver_backing.cpp src/pool/driver_backing.hpp \
    src/pool/operations.cpp src/pool/operations.hpp \
    src/pool/pool.hpp \
    src/pool/pool_table.cpp src/pool/pool_table.hpp \
    src/pool/size_bins.hpp \
    src/pool/slab_backing.cpp src/pool/slab_backing.hpp \
    src/pool/slab_heap.cpp src/pool/slab_heap.hpp \
    src/pool/slab_pool.cpp src/pool/slab_pool.hpp \
    src/pool/slab_pool_frees.cpp
