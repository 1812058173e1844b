noinst_LTLIBRARIES += src/cuda/libcuda_layer.la
src_cuda_libcuda_layer_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_cuda_libcuda_layer_la_SOURCES = \
    src/cuda/abi.hpp \
    src/cuda/attach.cpp src/cuda/attach.hpp \
    src/cuda/backend.cpp \
    src/cuda/describe.cpp src/cuda/describe.hpp \
    src/cuda/driver.cpp src/cuda/driver.hpp \
    src/cuda/fork_guard.cpp src/cuda/fork_guard.hpp \
    src/cuda/forwarding.cpp src/cuda/forwarding.hpp \
    src/cuda/functions.hpp \
    src/cuda/other_drivers.cpp src/cuda/other_drivers.hpp \
    src/cuda/hooks/alloc_handlers.cpp \
    src/cuda/hooks/call_log.cpp src/cuda/hooks/call_log.hpp \
    src/cuda/hooks/captures.cpp src/cuda/hooks/captures.hpp \
    src/cuda/hooks/driver_table.cpp \
    src/cuda/hooks/free_handlers.cpp \
    src/cuda/hooks/handlers.hpp \
    src/cuda/hooks/install.cpp src/cuda/hooks/install.hpp \
    src/cuda/hooks/mmap_hooks.cpp src/cuda/hooks/mmap_hooks.hpp \
    src/cuda/hooks/override.cpp src/cuda/hooks/override.hpp \
    src/cuda/hooks/runtime_table.cpp \
    src/cuda/hooks/stream_handlers.hpp \
    src/cuda/hooks/table.hpp
