noinst_LTLIBRARIES += src/mpi/libdatatypes.la
src_mpi_libdatatypes_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_mpi_libdatatypes_la_SOURCES = \
    src/mpi/abi.cpp src/mpi/abi.hpp \
    src/mpi/constructors.cpp src/mpi/constructors.hpp \
    src/mpi/datatype.cpp src/mpi/datatype.hpp \
    src/mpi/flatten.cpp src/mpi/flatten.hpp \
    src/mpi/pmpi.cpp src/mpi/pmpi.hpp \
    src/mpi/type_contents.cpp src/mpi/type_contents.hpp
