# The ways of getting memory, with each kind of runtime. The suites build the rest of the MPI test
# program, for each MPI: see test/support/job.sh.
check_LTLIBRARIES += %D%/libways.la
%C%_libways_la_SOURCES = %D%/ways/library.cpp %D%/ways/library.h
%C%_libways_la_CPPFLAGS = $(TEST_CPPFLAGS)
%C%_libways_la_LIBADD = src/tools/check/libways.la

# -Bsymbolic, so that calls to a static runtime go through no slot, as in a program.
WAYS_LINK = $(CXXLINK) -shared -avoid-version -rpath $(abs_builddir)/%D%/.libs -Wl,-Bsymbolic

check_LTLIBRARIES += %D%/libsimulated_shared.la %D%/libsimulated_static.la
%C%_libsimulated_shared_la_SOURCES =
%C%_libsimulated_shared_la_LINK = $(WAYS_LINK)
%C%_libsimulated_shared_la_LIBADD = %D%/libways.la $(WAYS_SIMULATED_SHARED)
%C%_libsimulated_static_la_SOURCES =
%C%_libsimulated_static_la_LINK = $(WAYS_LINK)
%C%_libsimulated_static_la_LIBADD = %D%/libways.la $(WAYS_SIMULATED_STATIC)

if HAVE_CUDA
check_LTLIBRARIES += %D%/libreal_shared.la %D%/libreal_static.la
%C%_libreal_shared_la_SOURCES =
%C%_libreal_shared_la_LINK = $(WAYS_LINK)
%C%_libreal_shared_la_LIBADD = %D%/libways.la $(WAYS_REAL_SHARED)
%C%_libreal_static_la_SOURCES =
%C%_libreal_static_la_LINK = $(WAYS_LINK)
%C%_libreal_static_la_LIBADD = %D%/libways.la $(WAYS_REAL_STATIC)
endif

EXTRA_DIST += %D%/callers %D%/harness %D%/lists.sh %D%/property %D%/sanitized.sh \
    %D%/scenarios test/support/job.sh test/support/loopback_only.c test/support/modes.sh test/support/mpi.sh \
    test/support/reports.sh test/support/routing.sh
CLEANFILES += %D%/job-*
