# The CUDA half of the MPI test program, with each kind of runtime. The suite builds the MPI half.
check_LTLIBRARIES += %D%/libdeliver.la
%C%_libdeliver_la_SOURCES = \
    %D%/check_addr.cpp \
    %D%/churn.cpp \
    %D%/deliver.cpp \
    %D%/jobs.cpp %D%/jobs.hpp \
    %D%/messenger.h \
    %D%/warm.cpp
%C%_libdeliver_la_CPPFLAGS = $(TEST_CPPFLAGS)
%C%_libdeliver_la_LIBADD = src/tools/check/libways.la

# -Bsymbolic, so that calls to a static runtime go through no slot, as in a program.
DELIVER_LINK = $(CXXLINK) -shared -avoid-version -rpath $(abs_builddir)/%D%/.libs -Wl,-Bsymbolic

check_LTLIBRARIES += %D%/libsimulated_shared.la %D%/libsimulated_static.la
%C%_libsimulated_shared_la_SOURCES =
%C%_libsimulated_shared_la_LINK = $(DELIVER_LINK)
%C%_libsimulated_shared_la_LIBADD = %D%/libdeliver.la $(WAYS_SIMULATED_SHARED)
%C%_libsimulated_static_la_SOURCES =
%C%_libsimulated_static_la_LINK = $(DELIVER_LINK)
%C%_libsimulated_static_la_LIBADD = %D%/libdeliver.la $(WAYS_SIMULATED_STATIC)

if HAVE_CUDA
check_LTLIBRARIES += %D%/libreal_shared.la %D%/libreal_static.la
%C%_libreal_shared_la_SOURCES =
%C%_libreal_shared_la_LINK = $(DELIVER_LINK)
%C%_libreal_shared_la_LIBADD = %D%/libdeliver.la $(WAYS_REAL_SHARED)
%C%_libreal_static_la_SOURCES =
%C%_libreal_static_la_LINK = $(DELIVER_LINK)
%C%_libreal_static_la_LIBADD = %D%/libdeliver.la $(WAYS_REAL_STATIC)
endif

EXTRA_DIST += %D%/host_traffic.c %D%/loopback_only.c %D%/main.c %D%/main.f90 \
    %D%/main.py %D%/messenger.c %D%/ob1_job.c %D%/ompi6.c %D%/other_mpi.c %D%/pmpi_tool.c \
    test/support/modes.sh test/support/mpi.sh
