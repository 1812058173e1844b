EXTRA_DIST += \
    contrib/examples/mpi_pitched.c \
    contrib/pack-gpu-tests \
    contrib/quickstart \
    contrib/run-sanitizers \
    contrib/run-tests \
    contrib/setup.sh

include contrib/examples/Makefile.inc
include contrib/bench/Makefile.inc
