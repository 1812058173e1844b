check_PROGRAMS += test/adapter/ucx_test
test_adapter_ucx_test_SOURCES = \
    test/adapter/ucx/adapter_test.cpp test/adapter/ucx/clients_test.cpp test/adapter/ucx/fixture.hpp
test_adapter_ucx_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_adapter_ucx_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_adapter_ucx_test_LDADD = \
    src/adapter/libmemlocus-mpi.la src/api/libmemlocus.la src/tools/check/libways.la $(TEST_LIBS)

EXTRA_DIST += test/adapter/ucx/client.c test/adapter/ucx/count_yields.c test/adapter/ucx/future_ucp.c
EXTRA_DIST += test/adapter/loading/opener.c test/adapter/loading/stand_in.c
EXTRA_DIST += test/adapter/mpi/ompi6.c test/adapter/mpi/other_mpi.c test/adapter/mpi/pmpi_tool.c
