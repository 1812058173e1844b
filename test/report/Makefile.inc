check_PROGRAMS += test/report/workload
test_report_workload_CPPFLAGS = $(TEST_CPPFLAGS)
test_report_workload_LDFLAGS = $(TEST_LINK_FLAGS)
test_report_workload_LDADD = src/api/libmemlocus.la -ldl

EXTRA_DIST += test/report/driver.h test/report/sender.c test/report/tensors.py
