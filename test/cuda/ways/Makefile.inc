# The runtime's ways, with each kind of runtime: simulated and real, shared and static.
check_LTLIBRARIES += test/cuda/ways/libsimulated.la
test_cuda_ways_libsimulated_la_SOURCES = \
    test/cuda/ways/runtime_ways.cpp test/cuda/ways/runtime_ways.hpp \
    test/cuda/ways/simulated_variables.cpp test/cuda/ways/variables.hpp
test_cuda_ways_libsimulated_la_CPPFLAGS = $(TEST_CPPFLAGS) -I$(srcdir)/test/sim

WAYS_SIMULATED_SHARED = test/cuda/ways/libsimulated.la test/sim/libcudart.la
WAYS_SIMULATED_STATIC = test/cuda/ways/libsimulated.la test/sim/libcudart_static.la
WAYS_REAL_SHARED = test/cuda/ways/libreal.la -L$(CUDA_HOME)/lib64 -lcudart
WAYS_REAL_STATIC = test/cuda/ways/libreal.la -L$(CUDA_HOME)/lib64 -lcudart_static -ldl -lrt

# The tests are compiled once, and linked with each.
check_LTLIBRARIES += test/cuda/ways/libtests.la
test_cuda_ways_libtests_la_SOURCES = \
    test/cuda/ways/host_in_place.hpp \
    test/cuda/ways/imported_driver.cpp test/cuda/ways/imported_driver.hpp \
    test/cuda/ways/journal.hpp \
    test/cuda/ways/ways_test.cpp
test_cuda_ways_libtests_la_CPPFLAGS = $(TEST_CPPFLAGS)

# Nothing refers to a test, so the linker would take none from the archive: name the objects.
WAYS_TESTS = test/cuda/ways/libtests_la-imported_driver.lo test/cuda/ways/libtests_la-ways_test.lo
WAYS_LIBS = src/tools/check/libcheck.la src/api/libmemlocus.la $(TEST_LIBS)

check_PROGRAMS += test/cuda/ways/simulated_shared test/cuda/ways/simulated_static
test_cuda_ways_simulated_shared_SOURCES =
test_cuda_ways_simulated_shared_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_cuda_ways_simulated_shared_LDADD = \
    $(WAYS_TESTS) $(WAYS_SIMULATED_SHARED) $(WAYS_LIBS) test/sim/libcuda.la
test_cuda_ways_simulated_static_SOURCES =
test_cuda_ways_simulated_static_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_cuda_ways_simulated_static_LDADD = \
    $(WAYS_TESTS) $(WAYS_SIMULATED_STATIC) $(WAYS_LIBS) test/sim/libcuda.la

EXTRA_DIST += test/cuda/ways/variables.cu

if HAVE_CUDA
# Machine code for sm_90, which is quick to load there, and PTX for every other GPU.
NVCC_COMPILE = $(LIBTOOL) $(AM_V_lt) --tag=CXX --mode=compile $(NVCC) -std=c++20 -x cu \
    -forward-unknown-to-host-compiler -gencode arch=compute_75,code=compute_75 \
    -gencode arch=compute_90,code=sm_90 -I$(srcdir)/src -I$(srcdir)/src/include -I$(srcdir)/test
REAL_WAYS = test/cuda/ways/real_runtime_ways.lo test/cuda/ways/real_variables.lo

# The simulated twin's dependencies are tracked, and are the same headers.
test/cuda/ways/real_runtime_ways.lo: test/cuda/ways/libsimulated.la
	$(AM_V_GEN)$(NVCC_COMPILE) -c -o $@ $(srcdir)/test/cuda/ways/runtime_ways.cpp
test/cuda/ways/real_variables.lo: test/cuda/ways/variables.cu test/cuda/ways/libsimulated.la
	$(AM_V_GEN)$(NVCC_COMPILE) -c -o $@ $(srcdir)/test/cuda/ways/variables.cu

check_LTLIBRARIES += test/cuda/ways/libreal.la
test_cuda_ways_libreal_la_SOURCES =
test_cuda_ways_libreal_la_LIBADD = $(REAL_WAYS)

check_PROGRAMS += test/cuda/ways/real_shared test/cuda/ways/real_static
test_cuda_ways_real_shared_SOURCES =
test_cuda_ways_real_shared_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_cuda_ways_real_shared_LDADD = \
    $(WAYS_TESTS) $(WAYS_REAL_SHARED) $(WAYS_LIBS) -L$(CUDA_HOME)/lib64/stubs -lcuda
test_cuda_ways_real_static_SOURCES =
test_cuda_ways_real_static_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_cuda_ways_real_static_LDADD = \
    $(WAYS_TESTS) $(WAYS_REAL_STATIC) $(WAYS_LIBS) -L$(CUDA_HOME)/lib64/stubs -lcuda
endif
