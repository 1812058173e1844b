check_PROGRAMS += test/report/workload
test_report_workload_CPPFLAGS = $(TEST_CPPFLAGS)
test_report_workload_LDFLAGS = $(TEST_LINK_FLAGS)
test_report_workload_LDADD = src/api/libmemlocus.la -ldl

check_PROGRAMS += test/report/dying
test_report_dying_CPPFLAGS = $(TEST_CPPFLAGS)
test_report_dying_LDFLAGS = $(TEST_LINK_FLAGS) -export-dynamic
test_report_dying_LDADD = src/api/libmemlocus.la -ldl -lpthread -lrt

if X86_64
check_PROGRAMS += test/report/interrupted
endif
test_report_interrupted_CPPFLAGS = $(TEST_CPPFLAGS) -D_GNU_SOURCE
test_report_interrupted_LDFLAGS = $(TEST_LINK_FLAGS) -export-dynamic
test_report_interrupted_LDADD = src/api/libmemlocus.la -ldl

EXTRA_DIST += test/report/claims.py test/report/driver.h \
    test/report/profiler.c test/report/tensors.py test/report/unrouted.c
