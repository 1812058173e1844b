noinst_LTLIBRARIES += src/cuda/libcuda_layer.la
src_cuda_libcuda_layer_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_cuda_libcuda_layer_la_SOURCES = \
    src/cuda/abi.hpp \
    src/cuda/announcement.hpp \
    src/cuda/attach.cpp src/cuda/attach.hpp \
    src/cuda/changes.hpp \
    src/cuda/describe.cpp src/cuda/describe.hpp \
    src/cuda/driver.cpp src/cuda/driver.hpp \
    src/cuda/driver_table.cpp \
    src/cuda/ending.cpp src/cuda/ending.hpp \
    src/cuda/fork_guard.cpp src/cuda/fork_guard.hpp \
    src/cuda/identity.hpp \
    src/cuda/install.cpp src/cuda/install.hpp \
    src/cuda/ledger.cpp src/cuda/ledger.hpp \
    src/cuda/lookup.cpp src/cuda/lookup.hpp \
    src/cuda/meaning/begin.cpp src/cuda/meaning/end.cpp src/cuda/meaning/meanings.hpp \
    src/cuda/mode.cpp src/cuda/mode.hpp \
    src/cuda/patience.hpp \
    src/cuda/region_events.cpp src/cuda/region_events.hpp \
    src/cuda/registry.cpp src/cuda/registry.hpp \
    src/cuda/replay.cpp src/cuda/replay.hpp \
    src/cuda/runtime_table.cpp \
    src/cuda/sketches.cpp src/cuda/sketches.hpp \
    src/cuda/table.hpp \
    src/cuda/territory_hooks.cpp src/cuda/territory_hooks.hpp \
    src/cuda/turns.cpp src/cuda/turns.hpp
