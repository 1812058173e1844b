noinst_LTLIBRARIES += src/zero_copy/libzero_copy.la
src_zero_copy_libzero_copy_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_zero_copy_libzero_copy_la_SOURCES = \
    src/zero_copy/part.cpp src/zero_copy/part.hpp \
    src/zero_copy/pools/allocation.cpp src/zero_copy/pools/allocation.hpp \
    src/zero_copy/pools/context_end.cpp src/zero_copy/pools/context_end.hpp \
    src/zero_copy/pools/part.cpp src/zero_copy/pools/part.hpp \
    src/zero_copy/pools/peer_access.cpp src/zero_copy/pools/peer_access.hpp \
    src/zero_copy/pools/release.cpp src/zero_copy/pools/release.hpp \
    src/zero_copy/pools/settings.cpp src/zero_copy/pools/settings.hpp \
    src/zero_copy/pools/state.cpp src/zero_copy/pools/state.hpp \
    src/zero_copy/pools/store.cpp src/zero_copy/pools/store.hpp \
    src/zero_copy/pools/survivors.cpp src/zero_copy/pools/survivors.hpp \
    src/zero_copy/start.cpp src/zero_copy/start.hpp
