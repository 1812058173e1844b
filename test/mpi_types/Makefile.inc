check_PROGRAMS += test/mpi_types/mpi_types_test
test_mpi_types_mpi_types_test_SOURCES = \
    test/mpi_types/abi_test.cpp \
    test/mpi_types/flatten_test.cpp \
    test/mpi_types/library.cpp test/mpi_types/library.hpp \
    test/mpi_types/lifetime_test.cpp
test_mpi_types_mpi_types_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_mpi_types_mpi_types_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_mpi_types_mpi_types_test_LDADD = src/mpi/libdatatypes.la src/layout/liblayout.la \
    src/base/libbase.la $(TEST_LIBS) -ldl
EXTRA_DIST += test/mpi_types/constants.c
