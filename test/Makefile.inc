# `make check` builds the test programs and hands them to test/run.

TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/test $(GTEST_CFLAGS)
TEST_LINK_FLAGS = -no-install -pthread
TEST_LIBS = test/support/libsupport.la $(GTEST_LIBS)

include test/sim/Makefile.inc

if HAVE_GTEST
check_LTLIBRARIES += test/support/libsupport.la
test_support_libsupport_la_SOURCES = \
    test/support/main.cpp test/support/needs.cpp test/support/needs.hpp
test_support_libsupport_la_CPPFLAGS = $(TEST_CPPFLAGS)
test_support_libsupport_la_LDFLAGS = -static

check_PROGRAMS += test/support/needs_sample
test_support_needs_sample_SOURCES = test/support/needs_sample.cpp
test_support_needs_sample_CPPFLAGS = $(TEST_CPPFLAGS)
test_support_needs_sample_LDFLAGS = $(TEST_LINK_FLAGS)
test_support_needs_sample_LDADD = $(TEST_LIBS)

include test/config/Makefile.inc
include test/hook/Makefile.inc
include test/cache/Makefile.inc
include test/track/Makefile.inc
include test/cuda/Makefile.inc
include test/cuda/ways/Makefile.inc
include test/pool/Makefile.inc
include test/report/Makefile.inc
include test/api/Makefile.inc
include test/api/cxx/Makefile.inc
include test/adapter/Makefile.inc
include test/adapter/mpi/Makefile.inc
include test/tools/Makefile.inc
include test/fuzz/Makefile.inc
include test/integration/process/Makefile.inc
include test/integration/frameworks/Makefile.inc
include test/integration/examples/Makefile.inc
endif

EXTRA_DIST += test/README.md test/aarch64 test/run test/suites test/support/suite.sh test/support/tap.awk

.PHONY: test-programs
# Not `all`, which starts a second make that would race with this one.
test-programs: all-am $(check_LTLIBRARIES) $(check_PROGRAMS) $(check_DATA)

# `make check SUITES="api hook"` runs only those.
check-local: test-programs
if HAVE_GTEST
	$(srcdir)/test/run --build . $(SUITES)
else
	@echo "Without GoogleTest (libgtest-dev), only the command and its manual are tested." >&2
	$(srcdir)/test/run --build . command manual
endif

clean-local:
	rm -rf test/logs
