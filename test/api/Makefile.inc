check_PROGRAMS += test/api/api_test test/api/driverless
test_api_api_test_SOURCES = \
    test/api/events_test.cpp \
    test/api/fixture.hpp \
    test/api/handles_test.cpp \
    test/api/ordering_test.cpp \
    test/api/query_test.cpp \
    test/api/regions_test.cpp \
    test/api/struct_size_test.cpp \
    test/route/route_test.cpp test/route/way_test.cpp \
    test/api/teardown_test.cpp \
    test/api/turns_test.cpp \
    test/api/unproven_test.cpp
test_api_api_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_api_api_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_api_api_test_LDADD = src/api/libmemlocus.la src/tools/check/libways.la $(TEST_LIBS)

test_api_driverless_LDFLAGS = $(TEST_LINK_FLAGS)
test_api_driverless_LDADD = src/api/libmemlocus.la -ldl

EXTRA_DIST += test/api/inline_client.c
