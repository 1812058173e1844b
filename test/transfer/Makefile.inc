check_PROGRAMS += test/transfer/transfer_test
test_transfer_transfer_test_SOURCES = \
    test/transfer/copy_test.cpp \
    test/transfer/fixture.hpp \
    test/transfer/full_gpu.hpp \
    test/transfer/guard_test.cpp \
    test/transfer/harmless_test.cpp \
    test/transfer/pacing_test.cpp \
    test/transfer/plan_test.cpp \
    test/transfer/reduction_test.cpp \
    test/transfer/staging_test.cpp
test_transfer_transfer_test_CPPFLAGS = $(TEST_CPPFLAGS) -DMLC_USES_PRIVATE_INTERFACE
test_transfer_transfer_test_LDFLAGS = $(TEST_LINK_FLAGS) -Wl,-rpath,'$$ORIGIN/.libs'
test_transfer_transfer_test_LDADD = src/transfer/libtransfer.la src/layout/liblayout.la \
    src/api/libmemlocus.la src/tools/check/libways.la test/transfer/libuct_stand_in.la $(TEST_LIBS)

check_LTLIBRARIES += test/transfer/libuct_stand_in.la
test_transfer_libuct_stand_in_la_SOURCES = test/transfer/stand_in.c
test_transfer_libuct_stand_in_la_LDFLAGS = -shared -avoid-version -rpath /nowhere
