# The examples are built against the simulated driver's headers, which need no toolkit. No path to
# that driver is built into them, so they run on a real one too.
EXAMPLE_CPPFLAGS = -I$(srcdir)/src/include -I$(srcdir)/contrib/examples -I$(srcdir)/test/sim
EXAMPLE_CXXFLAGS = -std=c++17 $(MLC_WARNINGS)
EXAMPLE_LIBS = src/api/libmemlocus.la -Ltest/sim/.libs -l:libcuda.so.1
EXAMPLE_NEEDS = test/sim/libcuda.la

TRANSPORT_FILES = \
    contrib/examples/transport/channel.hpp \
    contrib/examples/transport/main.cpp \
    contrib/examples/transport/protocol.hpp \
    contrib/examples/transport/receiver.hpp \
    contrib/examples/transport/sender.hpp

check_PROGRAMS += contrib/examples/transport/transport
contrib_examples_transport_transport_SOURCES = $(TRANSPORT_FILES)
contrib_examples_transport_transport_CPPFLAGS = $(EXAMPLE_CPPFLAGS)
contrib_examples_transport_transport_CXXFLAGS = $(EXAMPLE_CXXFLAGS)
contrib_examples_transport_transport_LDFLAGS = $(TEST_LINK_FLAGS)
contrib_examples_transport_transport_LDADD = $(EXAMPLE_LIBS)
EXTRA_contrib_examples_transport_transport_DEPENDENCIES = $(EXAMPLE_NEEDS)

if HAVE_CUDA
TOOLKIT_CPPFLAGS = -isystem $(CUDA_HOME)/include -isystem $(CUDA_HOME)/include/cccl

# Only compiled, to show that they also build as users will build them.
check_LTLIBRARIES += contrib/examples/libtoolkit.la
contrib_examples_libtoolkit_la_SOURCES = $(TRANSPORT_FILES) contrib/examples/block_pool.c
contrib_examples_libtoolkit_la_CPPFLAGS = -I$(srcdir)/src/include $(TOOLKIT_CPPFLAGS)
contrib_examples_libtoolkit_la_CXXFLAGS = $(EXAMPLE_CXXFLAGS)
endif

EXTRA_DIST += contrib/examples/block_pool.c contrib/examples/block_pool.h
