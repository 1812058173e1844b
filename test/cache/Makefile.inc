check_PROGRAMS += test/cache/cache_test
test_cache_cache_test_SOURCES = \
    test/cache/cache_test.cpp \
    test/cache/fast_path_test.cpp test/cache/runs_test.cpp \
    test/cache/support.hpp
test_cache_cache_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_cache_cache_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_cache_cache_test_LDADD = src/cache/libcache.la src/base/libbase.la $(TEST_LIBS)
