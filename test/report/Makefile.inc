check_PROGRAMS += test/report/subject
test_report_subject_CPPFLAGS = $(TEST_CPPFLAGS)
test_report_subject_LDFLAGS = $(TEST_LINK_FLAGS)
test_report_subject_LDADD = src/api/libmemlocus.la -ldl

EXTRA_DIST += test/report/driver.h test/report/sender.c test/report/tensors.py
