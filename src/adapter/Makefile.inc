noinst_LTLIBRARIES += src/adapter/libadapter.la
src_adapter_libadapter_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_adapter_libadapter_la_SOURCES = \
    src/adapter/buffer.hpp \
    src/adapter/loading.cpp \
    src/adapter/abort.cpp \
    src/adapter/outcome.cpp src/adapter/outcome.hpp \
    src/adapter/presence.cpp src/adapter/presence.hpp \
    src/adapter/mpich/attach.cpp src/adapter/mpich/attach.hpp \
    src/adapter/mpich/handles.cpp src/adapter/mpich/handles.hpp \
    src/adapter/mpich/pointers.cpp src/adapter/mpich/pointers.hpp \
    src/adapter/mpich/reset.cpp src/adapter/mpich/reset.hpp \
    src/adapter/mpich/calls.hpp src/adapter/mpich/captures.hpp \
    src/adapter/ompi/abi.hpp \
    src/adapter/ompi/check_addr.cpp src/adapter/ompi/check_addr.hpp \
    src/adapter/ompi/device.cpp src/adapter/ompi/device.hpp \
    src/adapter/ompi/handshake.cpp src/adapter/ompi/handshake.hpp \
    src/adapter/ompi/interpose.cpp \
    src/adapter/ompi/mca.cpp src/adapter/ompi/mca.hpp \
    src/adapter/ompi/pairing.cpp src/adapter/ompi/pairing.hpp \
    src/adapter/ompi/roll_call.cpp src/adapter/ompi/roll_call.hpp \
    src/adapter/ompi/smcuda.cpp src/adapter/ompi/smcuda.hpp \
    src/adapter/ompi4/gpu_buffers.cpp src/adapter/ompi4/gpu_buffers.hpp \
    src/adapter/ompi4/interpose.cpp \
    src/adapter/ompi4/ipc.cpp src/adapter/ompi4/ipc.hpp \
    src/adapter/ompi4/vader.cpp src/adapter/ompi4/vader.hpp \
    src/adapter/routing.cpp src/adapter/routing.hpp \
    src/adapter/thread_context.cpp src/adapter/thread_context.hpp \
    src/adapter/ucx/abi.hpp \
    src/adapter/ucx/clients.cpp src/adapter/ucx/clients.hpp \
    src/adapter/ucx/dma_buf.cpp src/adapter/ucx/dma_buf.hpp \
    src/adapter/ucx/events.cpp src/adapter/ucx/events.hpp \
    src/adapter/ucx/grace.cpp \
    src/adapter/ucx/instance.cpp src/adapter/ucx/instance.hpp \
    src/adapter/ucx/interpose.cpp \
    src/adapter/ucx/layout.cpp src/adapter/ucx/layout.hpp \
    src/adapter/ucx/lookups.cpp src/adapter/ucx/lookups.hpp \
    src/adapter/ucx/peer_fragments.cpp src/adapter/ucx/peer_fragments.hpp \
    src/adapter/ucx/plugin.h \
    src/adapter/ucx/refusal.cpp src/adapter/ucx/refusal.hpp

# It finds libmemlocus beside itself, wherever the two are moved.
lib_LTLIBRARIES += src/adapter/libmemlocus-mpi.la
src_adapter_libmemlocus_mpi_la_SOURCES =
src_adapter_libmemlocus_mpi_la_LIBADD = src/adapter/libadapter.la src/mpi/libfront.la \
    src/mpi/libdatatypes.la src/team/libteam.la src/transfer/libtransfer.la src/layout/liblayout.la \
    src/hook/libinterpose.la src/api/libmemlocus.la -ldl -lm
src_adapter_libmemlocus_mpi_la_LDFLAGS = $(GUEST_LINK_FLAGS) -version-info $(LIBRARY_VERSION) \
    -Wl,-rpath,'$$ORIGIN' -Wl,--version-script=$(srcdir)/src/adapter/memlocus-mpi.map
EXTRA_src_adapter_libmemlocus_mpi_la_DEPENDENCIES = src/adapter/memlocus-mpi.map
EXTRA_DIST += src/adapter/memlocus-mpi.map
pkgconfig_DATA += memlocus-mpi.pc

ucxplugindir = $(pkglibdir)/ucx
ucxplugin_LTLIBRARIES = src/adapter/ucx/libucm_cuda.la
src_adapter_ucx_libucm_cuda_la_SOURCES = src/adapter/ucx/plugin.c
src_adapter_ucx_libucm_cuda_la_LIBADD = src/adapter/libmemlocus-mpi.la
src_adapter_ucx_libucm_cuda_la_LDFLAGS = -module -shared -Wl,-rpath,'$$ORIGIN/../..'

# libtool relinks the plugin as it installs it, against the installed library.
install_ucxplugin = install-ucxpluginLTLIBRARIES
$(install_ucxplugin): install-libLTLIBRARIES
