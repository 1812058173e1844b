# The patcher of import slots. The Python package links it too.
noinst_LTLIBRARIES += src/hook/libimports.la
src_hook_libimports_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_hook_libimports_la_SOURCES = \
    src/hook/arch.hpp \
    src/hook/elf_object.cpp src/hook/elf_object.hpp \
    src/hook/import_patch.cpp src/hook/import_patch.hpp \
    src/hook/mmap_vector.hpp \
    src/hook/object_refs.cpp src/hook/object_refs.hpp \
    src/hook/slot_destination.cpp src/hook/slot_destination.hpp \
    src/hook/slots.cpp src/hook/slots.hpp \
    src/hook/writable_pages.cpp src/hook/writable_pages.hpp

# Keeps a library's exports in front of others'. It is linked into that library, not into the core.
noinst_LTLIBRARIES += src/hook/libinterpose.la
src_hook_libinterpose_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_hook_libinterpose_la_SOURCES = \
    src/hook/interpose/exports.cpp src/hook/interpose/exports.hpp \
    src/hook/interpose/imports.cpp src/hook/interpose/imports.hpp \
    src/hook/interpose/load_order.cpp src/hook/interpose/load_order.hpp \
    src/hook/interpose/symbols.cpp src/hook/interpose/symbols.hpp

noinst_LTLIBRARIES += src/hook/libhook.la
src_hook_libhook_la_CPPFLAGS = $(AM_CPPFLAGS) $(ZYDIS_CPPFLAGS)
src_hook_libhook_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_hook_libhook_la_LIBADD = src/hook/libimports.la $(ZYDIS_LIBS) -ldl
src_hook_libhook_la_SOURCES = \
    src/hook/entry_patch.hpp \
    src/hook/load_count.cpp src/hook/load_count.hpp \
    src/hook/load_watch.cpp src/hook/load_watch.hpp \
    src/hook/loader.cpp src/hook/loader.hpp \
    src/hook/other_threads.cpp src/hook/other_threads.hpp

if HAVE_ENTRY_PATCHES
src_hook_libhook_la_SOURCES += \
    src/hook/sync_cores.cpp src/hook/sync_cores.hpp \
    src/hook/entry_patch.cpp \
    src/hook/stub_space.cpp src/hook/stub_space.hpp
if X86_64
src_hook_libhook_la_SOURCES += \
    src/hook/x86_64/assembler.hpp \
    src/hook/x86_64/code_writer.cpp src/hook/x86_64/code_writer.hpp \
    src/hook/x86_64/prologue_state.cpp src/hook/x86_64/prologue_state.hpp \
    src/hook/x86_64/instruction.cpp src/hook/x86_64/instruction.hpp \
    src/hook/x86_64/jump_sites.cpp \
    src/hook/x86_64/stub.cpp
else
src_hook_libhook_la_SOURCES += \
    src/hook/aarch64/code_writer.cpp src/hook/aarch64/code_writer.hpp \
    src/hook/aarch64/instruction.cpp src/hook/aarch64/instruction.hpp \
    src/hook/aarch64/jump_sites.cpp \
    src/hook/aarch64/stub.cpp
endif
else
src_hook_libhook_la_SOURCES += src/hook/entry_patch_unsupported.cpp
endif
