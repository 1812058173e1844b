check_PROGRAMS += test/zero_copy/pools/pools_test
test_zero_copy_pools_pools_test_SOURCES = \
    test/zero_copy/pools/fixture.hpp \
    test/zero_copy/pools/ordering_test.cpp \
    test/zero_copy/pools/semantics_test.cpp \
    test/zero_copy/pools/slabs_test.cpp
test_zero_copy_pools_pools_test_CPPFLAGS = $(TEST_CPPFLAGS)
# It stands in for MPICH, which is known by two of its symbols.
test_zero_copy_pools_pools_test_LDFLAGS = $(TEST_LINK_FLAGS) \
    -Wl,--export-dynamic-symbol=PMPI_Init,--export-dynamic-symbol=cuMemFree_v2
test_zero_copy_pools_pools_test_LDADD = \
    src/api/libmemlocus.la src/tools/check/libways.la $(TEST_LIBS)
