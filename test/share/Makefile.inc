# The archives give it the parts that need no driver, for their unit tests and for a mock peer.
check_PROGRAMS += test/share/share_test
test_share_share_test_SOURCES = \
    test/share/faults_test.cpp \
    test/share/fixture.hpp \
    test/share/mappings_test.cpp \
    test/share/parts_test.cpp \
    test/share/peer.cpp test/share/peer.hpp \
    test/share/share_test.cpp \
    test/share/strangers_test.cpp
test_share_share_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_share_share_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_share_share_test_LDADD = src/api/libmemlocus.la src/tools/check/libways.la \
    src/share/libshare.la src/base/libbase.la $(TEST_LIBS)
