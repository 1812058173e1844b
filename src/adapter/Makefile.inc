noinst_LTLIBRARIES += src/adapter/libadapter.la
src_adapter_libadapter_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_adapter_libadapter_la_SOURCES = \
    src/adapter/support.cpp src/adapter/support.hpp \
    src/adapter/ucx/abi.hpp \
    src/adapter/ucx/feed.cpp src/adapter/ucx/feed.hpp \
    src/adapter/ucx/interpose.cpp \
    src/adapter/ucx/library.cpp src/adapter/ucx/library.hpp

# It finds libmemlocus beside itself, wherever the two are moved.
lib_LTLIBRARIES += src/adapter/libmemlocus-mpi.la
src_adapter_libmemlocus_mpi_la_SOURCES =
src_adapter_libmemlocus_mpi_la_LIBADD = src/adapter/libadapter.la src/api/libmemlocus.la -ldl
src_adapter_libmemlocus_mpi_la_LDFLAGS = $(GUEST_LINK_FLAGS) -version-info 0:0:0 \
    -Wl,-rpath,'$$ORIGIN'
