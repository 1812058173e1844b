noinst_LTLIBRARIES += src/transfer/libtransfer.la
src_transfer_libtransfer_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_transfer_libtransfer_la_SOURCES = \
    src/transfer/arena.cpp src/transfer/arena.hpp \
    src/transfer/batch.cpp src/transfer/batch.hpp \
    src/transfer/copy.cpp src/transfer/copy.hpp \
    src/transfer/detours.cpp src/transfer/detours.hpp \
    src/transfer/engines.cpp src/transfer/engines.hpp \
    src/transfer/exports.cpp src/transfer/exports.hpp \
    src/transfer/first_waits.cpp src/transfer/first_waits.hpp \
    src/transfer/gpu.cpp src/transfer/gpu.hpp src/transfer/gpu_state.hpp \
    src/transfer/guards.cpp src/transfer/guards.hpp \
    src/transfer/ipc.cpp src/transfer/ipc.hpp \
    src/transfer/kernels/arithmetic.hpp \
    src/transfer/kernels/launch.hpp \
    src/transfer/kernels/move.hpp \
    src/transfer/kernels/reduce.hpp \
    src/transfer/landing.cpp src/transfer/landing.hpp \
    src/transfer/lane.cpp src/transfer/lane.hpp \
    src/transfer/list_copy.cpp src/transfer/list_copy.hpp \
    src/transfer/overrides.cpp src/transfer/overrides.hpp \
    src/transfer/pacing.hpp \
    src/transfer/reduction.cpp src/transfer/reduction.hpp \
    src/transfer/staging.cpp src/transfer/staging.hpp \
    src/transfer/streams.cpp src/transfer/streams.hpp \
    src/transfer/turns.cpp src/transfer/turns.hpp \
    src/transfer/work.cpp src/transfer/work.hpp
nodist_src_transfer_libtransfer_la_SOURCES = src/transfer/kernel_image.c
EXTRA_DIST += src/transfer/kernels/kernels.cu
CLEANFILES += src/transfer/kernel.image src/transfer/kernel_image.c

src/transfer/kernel.image: src/transfer/kernels/kernels.cu \
    $(filter src/transfer/kernels/%,$(src_transfer_libtransfer_la_SOURCES))
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    $(if $(KERNEL_COMPILE),$(KERNEL_COMPILE) -I$(srcdir)/src $< -o $@,: >$@)

# PTX is text, which the driver reads up to a zero.
src/transfer/kernel_image.c: src/transfer/kernel.image
	$(AM_V_GEN){ echo '__attribute__((visibility("hidden"), aligned(16)))' && \
	    echo 'const unsigned char mlc_kernel_image[] = {' && \
	    od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' && echo '0};'; } >$@.tmp && mv $@.tmp $@
