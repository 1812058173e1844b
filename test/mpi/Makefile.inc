# The CUDA half of the MPI test program, with each kind of runtime. The suite builds the MPI half.
check_LTLIBRARIES += test/mpi/libdeliver.la
test_mpi_libdeliver_la_SOURCES = \
    test/mpi/check_addr.cpp \
    test/mpi/churn.cpp \
    test/mpi/deliver.cpp \
    test/mpi/jobs.cpp test/mpi/jobs.hpp \
    test/mpi/messenger.h \
    test/mpi/warm.cpp
test_mpi_libdeliver_la_CPPFLAGS = $(TEST_CPPFLAGS)
test_mpi_libdeliver_la_LIBADD = src/tools/check/libways.la

# -Bsymbolic, so that calls to a static runtime go through no slot, as in a program.
DELIVER_LINK = $(CXXLINK) -shared -avoid-version -rpath $(abs_builddir)/test/mpi/.libs -Wl,-Bsymbolic

check_LTLIBRARIES += test/mpi/libsimulated_shared.la test/mpi/libsimulated_static.la
test_mpi_libsimulated_shared_la_SOURCES =
test_mpi_libsimulated_shared_la_LINK = $(DELIVER_LINK)
test_mpi_libsimulated_shared_la_LIBADD = test/mpi/libdeliver.la $(WAYS_SIMULATED_SHARED)
test_mpi_libsimulated_static_la_SOURCES =
test_mpi_libsimulated_static_la_LINK = $(DELIVER_LINK)
test_mpi_libsimulated_static_la_LIBADD = test/mpi/libdeliver.la $(WAYS_SIMULATED_STATIC)

if HAVE_CUDA
check_LTLIBRARIES += test/mpi/libreal_shared.la test/mpi/libreal_static.la
test_mpi_libreal_shared_la_SOURCES =
test_mpi_libreal_shared_la_LINK = $(DELIVER_LINK)
test_mpi_libreal_shared_la_LIBADD = test/mpi/libdeliver.la $(WAYS_REAL_SHARED)
test_mpi_libreal_static_la_SOURCES =
test_mpi_libreal_static_la_LINK = $(DELIVER_LINK)
test_mpi_libreal_static_la_LIBADD = test/mpi/libdeliver.la $(WAYS_REAL_STATIC)
endif

EXTRA_DIST += test/mpi/host_traffic.c test/mpi/loopback_only.c test/mpi/main.c test/mpi/main.f90 \
    test/mpi/main.py test/mpi/messenger.c test/mpi/other_mpi.c test/mpi/pmpi_tool.c \
    test/support/modes.sh test/support/mpi.sh
