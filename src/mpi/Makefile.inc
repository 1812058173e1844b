noinst_LTLIBRARIES += src/mpi/libdatatypes.la
src_mpi_libdatatypes_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_mpi_libdatatypes_la_SOURCES = \
    src/mpi/abi.hpp \
    src/mpi/datatype.hpp \
    src/mpi/pmpi.hpp
