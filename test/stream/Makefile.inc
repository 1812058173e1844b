check_PROGRAMS += test/stream/stream_test
test_stream_stream_test_SOURCES = \
    test/stream/capture_test.cpp \
    test/stream/fixture.hpp \
    test/stream/gate.hpp \
    test/stream/marker_test.cpp
test_stream_stream_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_stream_stream_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_stream_stream_test_LDADD = src/api/libmemlocus.la src/tools/check/libways.la $(TEST_LIBS)
