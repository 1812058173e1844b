noinst_LTLIBRARIES += src/hook/libhook.la
src_hook_libhook_la_CPPFLAGS = $(AM_CPPFLAGS) $(ZYDIS_CPPFLAGS)
src_hook_libhook_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_hook_libhook_la_LIBADD = $(ZYDIS_LIBS) -ldl
src_hook_libhook_la_SOURCES = \
    src/hook/binding.cpp src/hook/binding.hpp \
    src/hook/elf.cpp src/hook/elf.hpp \
    src/hook/entries.hpp \
    src/hook/imports.cpp src/hook/imports.hpp \
    src/hook/list.hpp \
    src/hook/machine.hpp \
    src/hook/objects.cpp src/hook/objects.hpp \
    src/hook/pages.cpp src/hook/pages.hpp \
    src/hook/pin.cpp src/hook/pin.hpp \
    src/hook/threads.cpp src/hook/threads.hpp

if HAVE_ENTRY_PATCHES
src_hook_libhook_la_SOURCES += \
    src/hook/cores.cpp src/hook/cores.hpp \
    src/hook/entries.cpp \
    src/hook/stub_space.cpp src/hook/stub_space.hpp
if X86_64
src_hook_libhook_la_SOURCES += \
    src/hook/x86_64/assembler.hpp \
    src/hook/x86_64/editor.cpp src/hook/x86_64/editor.hpp \
    src/hook/x86_64/frame.cpp src/hook/x86_64/frame.hpp \
    src/hook/x86_64/instruction.cpp src/hook/x86_64/instruction.hpp \
    src/hook/x86_64/sites.cpp \
    src/hook/x86_64/stub.cpp
else
src_hook_libhook_la_SOURCES += \
    src/hook/aarch64/editor.cpp src/hook/aarch64/editor.hpp \
    src/hook/aarch64/instruction.cpp src/hook/aarch64/instruction.hpp \
    src/hook/aarch64/sites.cpp \
    src/hook/aarch64/stub.cpp
endif
else
src_hook_libhook_la_SOURCES += src/hook/entries_absent.cpp
endif
