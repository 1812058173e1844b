check_PROGRAMS += test/pool/pool_test test/pool/outlive test/pool/plug_in
test_pool_pool_test_SOURCES = \
    test/pool/capture_test.cpp \
    test/pool/comparison_test.cpp \
    test/pool/events_test.cpp \
    test/pool/fixture.hpp \
    test/pool/lifetime_test.cpp \
    test/pool/ordering_test.cpp \
    test/pool/pool_test.cpp \
    test/pool/scale_test.cpp
test_pool_pool_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_pool_pool_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_pool_pool_test_LDADD = src/api/libmemlocus.la src/tools/check/libways.la $(TEST_LIBS)

test_pool_outlive_SOURCES = test/pool/outlive.cpp
test_pool_outlive_LDFLAGS = $(TEST_LINK_FLAGS)
test_pool_outlive_LDADD = src/api/libmemlocus.la

test_pool_plug_in_LDFLAGS = $(TEST_LINK_FLAGS)
test_pool_plug_in_LDADD = -ldl
