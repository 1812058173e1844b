# The simulated CUDA libraries. A program runs on them with test/sim/.libs in LD_LIBRARY_PATH.

# libtool builds a shared library only if it is told a place to install it; nothing goes there.
SIM_LINK_FLAGS = -shared -rpath $(abs_builddir)/test/sim/.libs -pthread -Wl,-Bsymbolic

SIM_TARGETS = test/sim/libcuda.la test/sim/libnvidia-ml.la \
    test/sim/libcudart.la test/sim/libcudart_static.la test/sim/runtime/libcudart.la
check_LTLIBRARIES += $(SIM_TARGETS)

.PHONY: sim
sim: $(SIM_TARGETS) test/sim/.libs/libcudart.so.12 test/sim/.libs/libcudart.so.11.0

test_sim_libcuda_la_SOURCES = \
    test/sim/control.h \
    test/sim/cuda.h \
    test/sim/driver/allocation.cpp \
    test/sim/driver/allocation.hpp \
    test/sim/driver/api.hpp \
    test/sim/driver/capture.cpp \
    test/sim/driver/charge.cpp \
    test/sim/driver/charge.hpp \
    test/sim/driver/context.cpp \
    test/sim/driver/context.hpp \
    test/sim/driver/copy.cpp \
    test/sim/driver/core.cpp \
    test/sim/driver/core.hpp \
    test/sim/driver/device.cpp \
    test/sim/driver/entries.cpp \
    test/sim/driver/entries.def \
    test/sim/driver/errors.cpp \
    test/sim/driver/file.cpp \
    test/sim/driver/file.hpp \
    test/sim/driver/gate.cpp \
    test/sim/driver/gate.hpp \
    test/sim/driver/graph.cpp \
    test/sim/driver/graph.hpp \
    test/sim/driver/heap.cpp \
    test/sim/driver/heap.hpp \
    test/sim/driver/interop.cpp \
    test/sim/driver/interop.hpp \
    test/sim/driver/kernel.cpp \
    test/sim/driver/memory.cpp \
    test/sim/driver/module.cpp \
    test/sim/driver/module.hpp \
    test/sim/driver/pointer.cpp \
    test/sim/driver/pool.cpp \
    test/sim/driver/pool.hpp \
    test/sim/driver/prologues.S \
    test/sim/driver/queue.cpp \
    test/sim/driver/sharing.cpp \
    test/sim/driver/space.cpp \
    test/sim/driver/space.hpp \
    test/sim/driver/stream.cpp \
    test/sim/driver/stream.hpp \
    test/sim/driver/types.hpp \
    test/sim/driver/vmm.cpp \
    test/sim/driver/vmm.hpp
test_sim_libcuda_la_CXXFLAGS = $(AM_CXXFLAGS) -fvisibility=hidden -fno-exceptions \
    -fno-strict-aliasing
test_sim_libcuda_la_LDFLAGS = $(SIM_LINK_FLAGS) -version-number 1 -Wl,-z,lazy \
    -Wl,--version-script=$(srcdir)/test/sim/driver/exports.map
test_sim_libcuda_la_LIBADD = -ldl
EXTRA_DIST += test/sim/driver/exports.map

test_sim_libnvidia_ml_la_SOURCES = test/sim/nvml.c
test_sim_libnvidia_ml_la_LDFLAGS = $(SIM_LINK_FLAGS) -version-number 1

test_sim_libcudart_static_la_SOURCES = \
    test/sim/cuda_runtime.h \
    test/sim/cuda_runtime_types.h \
    test/sim/runtime/device.cpp \
    test/sim/runtime/kernels.cpp \
    test/sim/runtime/memory.cpp \
    test/sim/runtime/runtime.hpp \
    test/sim/runtime/streams.cpp \
    test/sim/runtime/variables.cpp
test_sim_libcudart_static_la_CXXFLAGS = $(GUEST_CXXFLAGS)
test_sim_libcudart_static_la_LIBADD = -ldl -lpthread
# NVIDIA's has no source lines either, by which a report tells it from the program.
test/sim/runtime/%.lo: override CXXFLAGS += -g0

# The shared runtimes are the same objects. Their symbols' version is their soname.
test_sim_libcudart_la_SOURCES =
test_sim_libcudart_la_LIBADD = test/sim/libcudart_static.la
test_sim_libcudart_la_LDFLAGS = $(SIM_LINK_FLAGS) -Wl,--default-symver -version-number 13

# For builds of UCX that were made with CUDA 12.
test_sim_runtime_libcudart_la_SOURCES =
test_sim_runtime_libcudart_la_LIBADD = test/sim/libcudart_static.la
test_sim_runtime_libcudart_la_LDFLAGS = $(SIM_LINK_FLAGS) -Wl,--default-symver -version-number 12

check_DATA += test/sim/.libs/libcudart.so.12
test/sim/.libs/libcudart.so.12: test/sim/runtime/libcudart.la test/sim/libcudart.la
	$(AM_V_GEN)cp -f test/sim/runtime/.libs/libcudart.so.12 $@

# And with CUDA 11, whose soname libtool cannot spell.
check_DATA += test/sim/.libs/libcudart.so.11.0
test/sim/.libs/libcudart.so.11.0: test/sim/libcudart_static.la test/sim/libcudart.la
	$(AM_V_CCLD)$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -o $@ \
	    -Wl,-Bsymbolic,--default-symver,-soname,libcudart.so.11.0 \
	    -Wl,--whole-archive test/sim/.libs/libcudart_static.a -Wl,--no-whole-archive -ldl

if HAVE_GTEST
check_PROGRAMS += test/sim/sim_test
test_sim_sim_test_SOURCES = test/sim/sim_test.cpp
test_sim_sim_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_sim_sim_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_sim_sim_test_LDADD = test/sim/libcudart.la test/sim/libcuda.la $(TEST_LIBS)

check_PROGRAMS += test/sim/facts_test
test_sim_facts_test_SOURCES = \
    test/sim/facts.hpp \
    test/sim/memory_test.cpp \
    test/sim/packing_test.cpp \
    test/sim/sharing_test.cpp \
    test/sim/waits_test.cpp
test_sim_facts_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_sim_facts_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_sim_facts_test_LDADD = $(TEST_LIBS) -ldl
endif
