noinst_LTLIBRARIES += src/mpi/libdatatypes.la
src_mpi_libdatatypes_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_mpi_libdatatypes_la_SOURCES = \
    src/mpi/abi.cpp src/mpi/abi.hpp \
    src/mpi/constructors.cpp src/mpi/constructors.hpp \
    src/mpi/datatype.cpp src/mpi/datatype.hpp \
    src/mpi/flatten.cpp src/mpi/flatten.hpp \
    src/mpi/pmpi.cpp src/mpi/pmpi.hpp \
    src/mpi/type_contents.cpp src/mpi/type_contents.hpp

noinst_LTLIBRARIES += src/mpi/libfront.la
src_mpi_libfront_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_mpi_libfront_la_SOURCES = \
    src/mpi/ages.cpp src/mpi/ages.hpp \
    src/mpi/attachment.cpp \
    src/mpi/buffer.cpp src/mpi/buffer.hpp \
    src/mpi/buffer_hooks.cpp \
    src/mpi/call.hpp \
    src/mpi/calls.hpp \
    src/mpi/completion.cpp \
    src/mpi/epochs.cpp src/mpi/epochs.hpp \
    src/mpi/errors.cpp src/mpi/errors.hpp \
    src/mpi/front.cpp src/mpi/front.hpp \
    src/mpi/hooks.hpp \
    src/mpi/hop.cpp src/mpi/hop.hpp \
    src/mpi/local_copies.cpp src/mpi/local_copies.hpp \
    src/mpi/operation.cpp src/mpi/operation.hpp \
    src/mpi/operators.cpp src/mpi/operators.hpp \
    src/mpi/overlap.hpp \
    src/mpi/own_block.cpp src/mpi/own_block.hpp \
    src/mpi/reductions.cpp src/mpi/reductions.hpp \
    src/mpi/requests.cpp src/mpi/requests.hpp \
    src/mpi/roles.cpp src/mpi/roles.hpp \
    src/mpi/routine.cpp src/mpi/routine.hpp \
    src/mpi/self_sends.cpp src/mpi/self_sends.hpp \
    src/mpi/serve.cpp src/mpi/serve.hpp \
    src/mpi/signature.hpp \
    src/mpi/snapshot.cpp src/mpi/snapshot.hpp \
    src/mpi/sync_check.cpp src/mpi/sync_check.hpp \
    src/mpi/teams.cpp src/mpi/teams.hpp \
    src/mpi/waits.cpp src/mpi/waits.hpp \
    src/mpi/watch.cpp src/mpi/watch.hpp
