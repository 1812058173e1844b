EXTRA_DIST += \
    contrib/demo \
    contrib/examples/mpi_async.c \
    contrib/examples/mpi_common.h \
    contrib/examples/mpi_pitched.c \
    contrib/pack-gpu-tests \
    contrib/quickstart \
    contrib/run-sanitizers \
    contrib/run-tests \
    contrib/setup.sh

include contrib/examples/Makefile.inc
include contrib/bench/Makefile.inc
