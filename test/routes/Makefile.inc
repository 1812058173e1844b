# The runtime's ways, with each kind of runtime: simulated and real, shared and static.
check_LTLIBRARIES += test/routes/libsimulated.la
test_routes_libsimulated_la_SOURCES = \
    test/routes/runtime_ways.cpp test/routes/runtime_ways.hpp \
    test/routes/simulated_variables.cpp test/routes/variables.hpp
test_routes_libsimulated_la_CPPFLAGS = $(TEST_CPPFLAGS) -I$(srcdir)/test/sim

WAYS_SIMULATED_SHARED = test/routes/libsimulated.la test/sim/libcudart.la
WAYS_SIMULATED_STATIC = test/routes/libsimulated.la test/sim/libcudart_static.la
WAYS_REAL_SHARED = test/routes/libreal.la -L$(CUDA_HOME)/lib64 -lcudart
WAYS_REAL_STATIC = test/routes/libreal.la -L$(CUDA_HOME)/lib64 -lcudart_static -ldl -lrt

# The tests are compiled once, and linked with each.
check_LTLIBRARIES += test/routes/libtests.la
test_routes_libtests_la_SOURCES = \
    test/routes/host_in_place.hpp \
    test/routes/imported_driver.cpp test/routes/imported_driver.hpp \
    test/routes/journal.hpp \
    test/routes/routes_test.cpp
test_routes_libtests_la_CPPFLAGS = $(TEST_CPPFLAGS)

# Nothing refers to a test, so the linker would take none from the archive: name the objects.
ROUTES_TESTS = test/routes/libtests_la-imported_driver.lo test/routes/libtests_la-routes_test.lo
ROUTES_LIBS = src/tools/check/libcheck.la src/api/libmemlocus.la $(TEST_LIBS)

check_PROGRAMS += test/routes/simulated_shared test/routes/simulated_static
test_routes_simulated_shared_SOURCES =
test_routes_simulated_shared_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_routes_simulated_shared_LDADD = \
    $(ROUTES_TESTS) $(WAYS_SIMULATED_SHARED) $(ROUTES_LIBS) test/sim/libcuda.la
test_routes_simulated_static_SOURCES =
test_routes_simulated_static_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_routes_simulated_static_LDADD = \
    $(ROUTES_TESTS) $(WAYS_SIMULATED_STATIC) $(ROUTES_LIBS) test/sim/libcuda.la

check_PROGRAMS += test/routes/lying_check
test_routes_lying_check_SOURCES = test/routes/lying_check.cpp
test_routes_lying_check_LDFLAGS = $(TEST_LINK_FLAGS)
test_routes_lying_check_LDADD = src/tools/check/libcheck.la src/api/libmemlocus.la

EXTRA_DIST += test/routes/variables.cu

if HAVE_CUDA
# Machine code for sm_90, which is quick to load there, and PTX for every other GPU.
NVCC_COMPILE = $(LIBTOOL) $(AM_V_lt) --tag=CXX --mode=compile $(NVCC) -std=c++20 -x cu \
    -forward-unknown-to-host-compiler -gencode arch=compute_75,code=compute_75 \
    -gencode arch=compute_90,code=sm_90 -I$(srcdir)/src -I$(srcdir)/src/include -I$(srcdir)/test
REAL_WAYS = test/routes/real_runtime_ways.lo test/routes/real_variables.lo

# The simulated twin's dependencies are tracked, and are the same headers.
test/routes/real_runtime_ways.lo: test/routes/libsimulated.la
	$(AM_V_GEN)$(NVCC_COMPILE) -c -o $@ $(srcdir)/test/routes/runtime_ways.cpp
test/routes/real_variables.lo: test/routes/variables.cu test/routes/libsimulated.la
	$(AM_V_GEN)$(NVCC_COMPILE) -c -o $@ $(srcdir)/test/routes/variables.cu

check_LTLIBRARIES += test/routes/libreal.la
test_routes_libreal_la_SOURCES =
test_routes_libreal_la_LIBADD = $(REAL_WAYS)

check_PROGRAMS += test/routes/real_shared test/routes/real_static
test_routes_real_shared_SOURCES =
test_routes_real_shared_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_routes_real_shared_LDADD = \
    $(ROUTES_TESTS) $(WAYS_REAL_SHARED) $(ROUTES_LIBS) -L$(CUDA_HOME)/lib64/stubs -lcuda
test_routes_real_static_SOURCES =
test_routes_real_static_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_routes_real_static_LDADD = \
    $(ROUTES_TESTS) $(WAYS_REAL_STATIC) $(ROUTES_LIBS) -L$(CUDA_HOME)/lib64/stubs -lcuda
endif
