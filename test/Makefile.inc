# `make check` builds the test programs, and has test/run run each suite for automake's TAP driver.

TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/test $(GTEST_CFLAGS)
TEST_LINK_FLAGS = -no-install -pthread
TEST_LIBS = test/support/libsupport.la $(GTEST_LIBS)

# GoogleTest's macros take much longer to optimise than to run. The unit tests of lock-free code
# stay optimised, since that code is inlined into them. These rules come after the user's flags.
TEST_OPTIMIZATION = -O0 -g1
%_test.o %_test.lo: CXXFLAGS += $(if $(filter test/cache/%,$@),,$(TEST_OPTIMIZATION))

include test/sim/Makefile.inc

if HAVE_GTEST
check_LTLIBRARIES += test/support/libsupport.la
test_support_libsupport_la_SOURCES = \
    test/support/effort.hpp test/support/main.cpp \
    test/support/needs.cpp test/support/needs.hpp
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
include test/stream/Makefile.inc
include test/layout/Makefile.inc
include test/mpi_types/Makefile.inc
include test/pool/Makefile.inc
include test/share/Makefile.inc
include test/report/Makefile.inc
include test/api/Makefile.inc
include test/api/cxx/Makefile.inc
include test/transfer/Makefile.inc
include test/adapter/Makefile.inc
include test/mpi/Makefile.inc
include test/tools/Makefile.inc
include test/fuzz/Makefile.inc
include test/integration/process/Makefile.inc
include test/integration/frameworks/Makefile.inc
include test/integration/examples/Makefile.inc
endif

EXTRA_DIST += test/README.md test/aarch64 test/compatibility test/docs test/python test/run test/suites \
    test/support/python.sh test/support/suite.sh test/support/tap.awk

.PHONY: test-programs
# Not `all`, which starts a second make that would race with this one.
test-programs: all-am $(check_LTLIBRARIES) $(check_PROGRAMS) $(check_DATA)

# A new suite runs without being listed. `make check SUITES="api hook"` runs only those. Automake
# cannot read make's functions, so they are hidden from it with ?= and eval.
ALL_SUITES ?= $(sort $(notdir $(wildcard $(srcdir)/test/suites/*.sh)))
SUITE_FILES ?= $(foreach suite,$(or $(SUITES),$(DEFAULT_SUITES)),$(call suite_file,$(suite)))
suite_file ?= $(if $(findstring /,$1),$1,test/suites/$(1:.sh=).sh)
if HAVE_GTEST
DEFAULT_SUITES = $(ALL_SUITES)
else
DEFAULT_SUITES = command manual

check-local:
	@echo "Without GoogleTest (libgtest-dev), only the command and its manual are tested." >&2
endif

TESTS =
$(eval TESTS = $$(SUITE_FILES))
SH_LOG_COMPILER = $(srcdir)/test/run --build . --tap
SH_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh

clean-local:
	rm -rf test/logs
