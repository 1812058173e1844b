noinst_LTLIBRARIES += src/cuda/libcuda_layer.la
src_cuda_libcuda_layer_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_cuda_libcuda_layer_la_SOURCES = \
    src/cuda/abi.hpp src/cuda/functions.hpp \
    src/cuda/announcement.hpp \
    src/cuda/attach.cpp src/cuda/attach.hpp \
    src/cuda/changes.hpp \
    src/cuda/describe.cpp src/cuda/describe.hpp \
    src/cuda/driver.cpp src/cuda/driver.hpp \
    src/cuda/ending.cpp src/cuda/ending.hpp \
    src/cuda/fork_guard.cpp src/cuda/fork_guard.hpp \
    src/cuda/forwarding.cpp src/cuda/forwarding.hpp \
    src/cuda/hooks/alloc_handlers.cpp \
    src/cuda/hooks/driver_table.cpp \
    src/cuda/hooks/free_handlers.cpp \
    src/cuda/hooks/handlers.hpp \
    src/cuda/hooks/install.cpp src/cuda/hooks/install.hpp \
    src/cuda/hooks/mmap_hooks.cpp src/cuda/hooks/mmap_hooks.hpp \
    src/cuda/hooks/runtime_table.cpp \
    src/cuda/hooks/table.hpp \
    src/cuda/identity.hpp \
    src/cuda/ledger.cpp src/cuda/ledger.hpp \
    src/cuda/lookup.cpp src/cuda/lookup.hpp \
    src/cuda/mode.cpp src/cuda/mode.hpp \
    src/cuda/region_events.cpp src/cuda/region_events.hpp \
    src/cuda/registry.cpp src/cuda/registry.hpp \
    src/cuda/replay.cpp src/cuda/replay.hpp \
    src/cuda/sketches.cpp src/cuda/sketches.hpp \
    src/cuda/turns.cpp src/cuda/turns.hpp
