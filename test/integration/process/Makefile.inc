PROCESS_CPPFLAGS = $(AM_CPPFLAGS) -D_GNU_SOURCE -I$(srcdir)/test
PROCESS_SHARED = %D%/libsupport.la src/api/libmemlocus.la
# The layers themselves, so that these do not depend on --enable-static.
PROCESS_STATIC = %D%/libsupport.la src/api/libcore.la

PROCESS_LIBS = %D%/libsupport.la
%C%_libsupport_la_SOURCES = %D%/support.c %D%/support.h
%C%_libsupport_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_libsupport_la_LIBADD = -ldl

PROCESS_BINARIES = %D%/install_race
%C%_install_race_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_install_race_LDFLAGS = $(TEST_LINK_FLAGS)
%C%_install_race_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += %D%/workload
%C%_workload_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_workload_LDFLAGS = $(TEST_LINK_FLAGS) -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/driver'
%C%_workload_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += %D%/drivers
%C%_drivers_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_drivers_LDFLAGS = $(TEST_LINK_FLAGS)
%C%_drivers_LDADD = $(PROCESS_SHARED)
EXTRA_DIST += %D%/libraries/forwarder.c

PROCESS_BINARIES += %D%/failing_driver
%C%_failing_driver_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_failing_driver_LDFLAGS = $(TEST_LINK_FLAGS)
%C%_failing_driver_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += %D%/forks
%C%_forks_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_forks_LDFLAGS = $(TEST_LINK_FLAGS)
%C%_forks_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += %D%/fork_in_load
%C%_fork_in_load_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_fork_in_load_LDFLAGS = $(TEST_LINK_FLAGS)
%C%_fork_in_load_LDADD = $(PROCESS_SHARED)

PROCESS_BINARIES += %D%/runtime_user
%C%_runtime_user_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_runtime_user_LDFLAGS = $(TEST_LINK_FLAGS)
%C%_runtime_user_LDADD = $(PROCESS_SHARED) test/sim/libcudart.la

PROCESS_BINARIES += %D%/coexistence
%C%_coexistence_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_coexistence_LDFLAGS = $(TEST_LINK_FLAGS)
%C%_coexistence_LDADD = $(PROCESS_STATIC)

PROCESS_BINARIES += %D%/lifetime
%C%_lifetime_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_lifetime_LDFLAGS = $(TEST_LINK_FLAGS) -Wl,--export-dynamic-symbol=in_plugin_constructor
%C%_lifetime_LDADD = $(PROCESS_STATIC)

PROCESS_BINARIES += test/integration/process/small_stack
test_integration_process_small_stack_SOURCES = \
    test/integration/process/small_stack.cpp test/cuda/ways/imported_driver.cpp
test_integration_process_small_stack_CPPFLAGS = $(TEST_CPPFLAGS)
test_integration_process_small_stack_LDFLAGS = $(TEST_LINK_FLAGS)
test_integration_process_small_stack_LDADD = $(WAYS_SIMULATED_SHARED) \
    src/tools/check/libways.la src/api/libmemlocus.la test/sim/libcuda.la

# Libraries that the programs load, or that are loaded into them.
PROCESS_LIBRARY_FLAGS = -avoid-version -shared -rpath /nowhere

PROCESS_LIBS += %D%/libraries/libfaults.la
%C%_libraries_libfaults_la_SOURCES = %D%/libraries/faults.c
%C%_libraries_libfaults_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_libraries_libfaults_la_LDFLAGS = $(PROCESS_LIBRARY_FLAGS) -ldl

PROCESS_LIBS += %D%/libraries/libinterposer.la
%C%_libraries_libinterposer_la_SOURCES = %D%/libraries/interposer.c
%C%_libraries_libinterposer_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_libraries_libinterposer_la_LDFLAGS = $(PROCESS_LIBRARY_FLAGS) -ldl

PROCESS_LIBS += %D%/libraries/libprofiler.la
%C%_libraries_libprofiler_la_SOURCES = %D%/libraries/profiler.c
%C%_libraries_libprofiler_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_libraries_libprofiler_la_LDFLAGS = $(PROCESS_LIBRARY_FLAGS) -ldl

PROCESS_LIBS += %D%/libraries/libplugin.la
%C%_libraries_libplugin_la_SOURCES = %D%/libraries/plugin.c
%C%_libraries_libplugin_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
%C%_libraries_libplugin_la_LDFLAGS = $(PROCESS_LIBRARY_FLAGS) -ldl

# Somebody's plugin with memlocus inside, linked without -z nodelete. Exporting one of
# libstdc++'s unique symbols would have the same effect, hence the version script.
PROCESS_LIBS += %D%/libraries/libembedder.la
%C%_libraries_libembedder_la_SOURCES =
%C%_libraries_libembedder_la_LIBADD = src/api/libcore.la
%C%_libraries_libembedder_la_LDFLAGS = $(PROCESS_LIBRARY_FLAGS) -pthread \
    -Wl,--version-script=$(srcdir)/src/api/memlocus.map

if HAVE_CUDA
%D%/kernel.lo: %D%/kernel.cu src/include/memlocus.h %D%/libsupport.la
	$(AM_V_GEN)$(NVCC_COMPILE) -c -o $@ $(srcdir)/%D%/kernel.cu

PROCESS_BINARIES += %D%/kernel
%C%_kernel_SOURCES =
%C%_kernel_LINK = $(CXXLINK) $(TEST_LINK_FLAGS)
%C%_kernel_LDADD = %D%/kernel.lo src/api/libmemlocus.la \
    -L$(CUDA_HOME)/lib64 -lcudart_static -ldl -lrt
endif

check_LTLIBRARIES += $(PROCESS_LIBS)
check_PROGRAMS += $(PROCESS_BINARIES)
EXTRA_DIST += %D%/common.sh %D%/from_python.py \
    %D%/kernel.cu

process-tests: $(PROCESS_LIBS) $(PROCESS_BINARIES) test/sim/libcuda.la
