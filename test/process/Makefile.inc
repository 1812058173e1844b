PROCESS_CPPFLAGS = $(AM_CPPFLAGS) -D_GNU_SOURCE -I$(srcdir)/test
PROCESS_SHARED = test/process/libkit.la src/api/libmemlocus.la
# The layers themselves, so that these do not depend on --enable-static.
PROCESS_STATIC = test/process/libkit.la $(src_api_libmemlocus_la_LIBADD)

PROCESS_LIBS = test/process/libkit.la
test_process_libkit_la_SOURCES = test/process/kit.c test/process/kit.h
test_process_libkit_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_libkit_la_LIBADD = -ldl

PROCESS_BINARIES = test/process/fire
test_process_fire_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_fire_LDFLAGS = $(TEST_LINK_FLAGS)
test_process_fire_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += test/process/workload
test_process_workload_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_workload_LDFLAGS = $(TEST_LINK_FLAGS) -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/driver'
test_process_workload_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += test/process/failing_driver
test_process_failing_driver_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_failing_driver_LDFLAGS = $(TEST_LINK_FLAGS)
test_process_failing_driver_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += test/process/forks
test_process_forks_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_forks_LDFLAGS = $(TEST_LINK_FLAGS)
test_process_forks_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += test/process/runtime_user
test_process_runtime_user_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_runtime_user_LDFLAGS = $(TEST_LINK_FLAGS)
test_process_runtime_user_LDADD = $(PROCESS_SHARED) test/sim/libcudart.la

PROCESS_BINARIES += test/process/company
test_process_company_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_company_LDFLAGS = $(TEST_LINK_FLAGS)
test_process_company_LDADD = $(PROCESS_STATIC)

PROCESS_BINARIES += test/process/lifetime
test_process_lifetime_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_lifetime_LDFLAGS = $(TEST_LINK_FLAGS) -Wl,--export-dynamic-symbol=in_plugin_constructor
test_process_lifetime_LDADD = $(PROCESS_STATIC)

# Libraries that the programs load, or that are loaded into them.
PROCESS_GUEST_FLAGS = -avoid-version -shared -rpath /nowhere

PROCESS_LIBS += test/process/guests/libfaults.la
test_process_guests_libfaults_la_SOURCES = test/process/guests/faults.c
test_process_guests_libfaults_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_guests_libfaults_la_LDFLAGS = $(PROCESS_GUEST_FLAGS) -ldl

PROCESS_LIBS += test/process/guests/libinterposer.la
test_process_guests_libinterposer_la_SOURCES = test/process/guests/interposer.c
test_process_guests_libinterposer_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_guests_libinterposer_la_LDFLAGS = $(PROCESS_GUEST_FLAGS) -ldl

PROCESS_LIBS += test/process/guests/libprofiler.la
test_process_guests_libprofiler_la_SOURCES = test/process/guests/profiler.c
test_process_guests_libprofiler_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_guests_libprofiler_la_LDFLAGS = $(PROCESS_GUEST_FLAGS) -ldl

PROCESS_LIBS += test/process/guests/libplugin.la
test_process_guests_libplugin_la_SOURCES = test/process/guests/plugin.c
test_process_guests_libplugin_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
test_process_guests_libplugin_la_LDFLAGS = $(PROCESS_GUEST_FLAGS) -ldl

# Somebody's plugin with memlocus inside, linked without -z nodelete. Exporting one of
# libstdc++'s unique symbols would have the same effect, hence the version script.
PROCESS_LIBS += test/process/guests/libembedder.la
test_process_guests_libembedder_la_SOURCES =
test_process_guests_libembedder_la_LIBADD = $(src_api_libmemlocus_la_LIBADD)
test_process_guests_libembedder_la_LDFLAGS = $(PROCESS_GUEST_FLAGS) -pthread \
    -Wl,--version-script=$(srcdir)/src/api/memlocus.map

if HAVE_CUDA
test/process/kernel.lo: test/process/kernel.cu src/include/memlocus.h test/process/libkit.la
	$(AM_V_GEN)$(NVCC_COMPILE) -c -o $@ $(srcdir)/test/process/kernel.cu

PROCESS_BINARIES += test/process/kernel
test_process_kernel_SOURCES =
test_process_kernel_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
test_process_kernel_LDADD = test/process/kernel.lo src/api/libmemlocus.la \
    -L$(CUDA_HOME)/lib64 -lcudart_static -ldl -lrt
endif

check_LTLIBRARIES += $(PROCESS_LIBS)
check_PROGRAMS += $(PROCESS_BINARIES)
EXTRA_DIST += test/README.md test/process/common.sh test/process/from_python.py \
    test/process/kernel.cu

process-tests: $(PROCESS_LIBS) $(PROCESS_BINARIES) test/sim/libcuda.la
