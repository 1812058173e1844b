# `make bench` builds what contrib/bench/run starts. The programs open CUDA and UCX at run time, so
# one build serves the simulated driver and the real one.

BENCH_LINK_FLAGS = -no-install -pthread
BENCH_LIBS = contrib/bench/libsupport.la src/api/libmemlocus.la -ldl
BENCH_SUPPORT = contrib/bench/libsupport.la
BENCH_EXECUTABLES = contrib/bench/footprint contrib/bench/hooks contrib/bench/pairs \
    contrib/bench/pools

contrib_bench_libsupport_la_SOURCES = \
    contrib/bench/support/driver.hpp \
    contrib/bench/support/gpu.cpp contrib/bench/support/gpu.hpp \
    contrib/bench/support/library.hpp \
    contrib/bench/support/ucx.cpp contrib/bench/support/ucx.hpp
contrib_bench_libsupport_la_LDFLAGS = -static

contrib_bench_footprint_SOURCES = contrib/bench/footprint.cpp
contrib_bench_footprint_LDFLAGS = $(BENCH_LINK_FLAGS)
contrib_bench_footprint_LDADD = $(BENCH_LIBS)

contrib_bench_hooks_SOURCES = \
    contrib/bench/hooks.cpp contrib/bench/hooks_rows.cpp contrib/bench/hooks_rows.hpp
contrib_bench_hooks_LDFLAGS = $(BENCH_LINK_FLAGS)
contrib_bench_hooks_LDADD = $(BENCH_LIBS)

contrib_bench_pairs_SOURCES = contrib/bench/pairs.cpp
contrib_bench_pairs_LDFLAGS = $(BENCH_LINK_FLAGS)
contrib_bench_pairs_LDADD = $(BENCH_LIBS)

# It calls the runtime as an application would. The simulated one only lends its names.
contrib_bench_pools_SOURCES = contrib/bench/pools.cpp
contrib_bench_pools_LDFLAGS = $(BENCH_LINK_FLAGS)
contrib_bench_pools_LDADD = $(BENCH_LIBS) -Ltest/sim/.libs -l:libcudart.so.13
EXTRA_contrib_bench_pools_DEPENDENCIES = test/sim/libcudart.la
if HAVE_CUDA
contrib_bench_pools_CPPFLAGS = $(AM_CPPFLAGS) $(TOOLKIT_CPPFLAGS) -DHAVE_CUB
else
contrib_bench_pools_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/test/sim
endif

if HAVE_BENCHMARK
BENCH_SUPPORT += contrib/bench/libempty.la
contrib_bench_libempty_la_SOURCES = contrib/bench/empty.c
contrib_bench_libempty_la_LDFLAGS = -shared -avoid-version -rpath $(abs_builddir)/contrib/bench

BENCH_EXECUTABLES += contrib/bench/lookups
contrib_bench_lookups_SOURCES = contrib/bench/lookups.cpp
contrib_bench_lookups_CPPFLAGS = $(AM_CPPFLAGS) $(BENCHMARK_CFLAGS)
contrib_bench_lookups_LDFLAGS = $(BENCH_LINK_FLAGS)
contrib_bench_lookups_LDADD = $(BENCH_LIBS) $(BENCHMARK_LIBS)
endif

check_LTLIBRARIES += $(BENCH_SUPPORT)
check_PROGRAMS += $(BENCH_EXECUTABLES)

# The MPI programs' kernels: machine code for sm_90, and PTX for every other GPU.
if HAVE_CUDA
BENCH_KERNELS = contrib/bench/stencil.o contrib/bench/calls/kernels.o
BENCH_NVCC = $(MKDIR_P) $(@D) && $(NVCC) -O2 --extended-lambda -Xcompiler -fPIC \
    -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=sm_90 -c -o $@
contrib/bench/stencil.o: contrib/bench/stencil.cu contrib/bench/stencil.h
	$(AM_V_GEN)$(BENCH_NVCC) $(srcdir)/contrib/bench/stencil.cu
contrib/bench/calls/kernels.o: contrib/bench/calls/kernels.cu contrib/bench/calls/kernels.h
	$(AM_V_GEN)$(BENCH_NVCC) $(srcdir)/contrib/bench/calls/kernels.cu
endif
check_DATA += $(BENCH_KERNELS)
CLEANFILES += $(BENCH_KERNELS)

.PHONY: bench
bench: all-am sim $(BENCH_SUPPORT) $(BENCH_EXECUTABLES) $(BENCH_KERNELS)

EXTRA_DIST += \
    contrib/bench/calls/calls.h \
    contrib/bench/calls/calls.py \
    contrib/bench/calls/families.c \
    contrib/bench/calls/kernels.cu \
    contrib/bench/calls/kernels.h \
    contrib/bench/calls/main.c \
    contrib/bench/calls/memory.c \
    contrib/bench/calls/shapes.c \
    contrib/bench/environment.sh \
    contrib/bench/halo.c \
    contrib/bench/harness/__init__.py \
    contrib/bench/harness/batches.py \
    contrib/bench/harness/call_tables.py \
    contrib/bench/harness/calls.py \
    contrib/bench/harness/cases.py \
    contrib/bench/harness/chart.py \
    contrib/bench/harness/footprint.py \
    contrib/bench/harness/halo.py \
    contrib/bench/harness/headline.py \
    contrib/bench/harness/hooks.py \
    contrib/bench/harness/jobs.py \
    contrib/bench/harness/lookups.py \
    contrib/bench/harness/messages.py \
    contrib/bench/harness/million.py \
    contrib/bench/harness/mps.py \
    contrib/bench/harness/pairs.py \
    contrib/bench/harness/pools.py \
    contrib/bench/harness/reduction_tables.py \
    contrib/bench/harness/reductions.py \
    contrib/bench/harness/report.py \
    contrib/bench/harness/results.py \
    contrib/bench/harness/session.py \
    contrib/bench/harness/stencil.py \
    contrib/bench/harness/sweep.py \
    contrib/bench/harness/tuning.py \
    contrib/bench/messages.c \
    contrib/bench/publish \
    contrib/bench/run \
    contrib/bench/slab.h \
    contrib/bench/stack.sh \
    contrib/bench/stencil.c \
    contrib/bench/stencil.cu \
    contrib/bench/stencil.h \
    contrib/bench/support/buffers.h \
    contrib/bench/support/ranks.h
