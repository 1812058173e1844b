check_PROGRAMS += test/tools/lying_check
test_tools_lying_check_SOURCES = test/tools/lying_check.cpp
test_tools_lying_check_LDFLAGS = $(TEST_LINK_FLAGS)
test_tools_lying_check_LDADD = src/tools/check/libcheck.la src/api/libmemlocus.la

EXTRA_DIST += test/tools/mps test/tools/report
