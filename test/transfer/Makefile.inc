check_PROGRAMS += test/transfer/transfer_test
test_transfer_transfer_test_SOURCES = \
    test/transfer/copy_test.cpp \
    test/transfer/fixture.hpp \
    test/transfer/harmless_test.cpp \
    test/transfer/staging_test.cpp
test_transfer_transfer_test_CPPFLAGS = $(TEST_CPPFLAGS) -DMLC_USES_PRIVATE_INTERFACE
test_transfer_transfer_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_transfer_transfer_test_LDADD = src/transfer/libtransfer.la src/layout/liblayout.la \
    src/api/libmemlocus.la src/tools/check/libways.la $(TEST_LIBS)
