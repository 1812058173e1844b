# One non-recursive build. Each directory lists its own files in its Makefile.inc.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(srcdir)/src -I$(srcdir)/src/include
AM_CFLAGS = -std=gnu99 $(MLC_WARNINGS)
AM_CXXFLAGS = -std=c++20 $(MLC_WARNINGS)

# For code that is loaded into other people's processes. It may use libstdc++'s headers but not its
# library: preloading ours could displace the newer one that a program brings along.
GUEST_CXXFLAGS = $(AM_CXXFLAGS) -fno-exceptions -fno-rtti -fno-threadsafe-statics \
    -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt $(MLC_FRAME_LIMIT)
# For what is linked into libmemlocus-mpi.
PRELOAD_CXXFLAGS = $(GUEST_CXXFLAGS) -DMLC_USES_PRIVATE_INTERFACE
# Patched code points into these libraries, so they are never unloaded. They are bound at load time:
# a hook or a signal handler is no place to enter the loader.
GUEST_LINK_FLAGS = -pthread -Wl,-z,nodelete -Wl,-z,now
# libtool's CURRENT:REVISION:AGE. A release that adds to the interface raises CURRENT and AGE
# together, which keeps the sonames. One that would misread older binaries raises CURRENT and sets
# AGE to 0. Any other release raises REVISION.
LIBRARY_VERSION = 2:0:2

# libtool would compile each file a second time for archives, which can hold the same objects.
AM_LIBTOOLFLAGS = --tag=disable-static
src_api_libmemlocus_la_LIBTOOLFLAGS =

bin_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
check_DATA =
CLEANFILES =
EXTRA_DIST =
TEST_EXTENSIONS = .sh

# The layers, lowest first. Each uses only those before it.
include src/include/Makefile.inc
include src/base/Makefile.inc
include src/config/Makefile.inc
include src/hook/Makefile.inc
include src/cache/Makefile.inc
include src/event/Makefile.inc
include src/track/Makefile.inc
include src/cuda/Makefile.inc
include src/stream/Makefile.inc
include src/stack/Makefile.inc
include src/layout/Makefile.inc
include src/route/Makefile.inc
include src/pool/Makefile.inc
include src/share/Makefile.inc
include src/report/Makefile.inc
include src/api/Makefile.inc
if WITH_ADAPTERS
include src/transfer/Makefile.inc
include src/team/Makefile.inc
include src/mpi/Makefile.inc
include src/adapter/Makefile.inc
endif
if WITH_PYTHON
include src/python/Makefile.inc
endif
if WITH_COMMAND
include src/tools/Makefile.inc
dist_man_MANS = docs/memlocus.1
include docs/Makefile.inc

# The tests and benchmarks use every part.
include test/Makefile.inc
include contrib/Makefile.inc
endif

include contrib/packaging/Makefile.inc
