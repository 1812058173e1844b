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

if HAVE_ZYDIS
src_hook_libhook_la_SOURCES += \
    src/hook/cores.cpp src/hook/cores.hpp \
    src/hook/entries.cpp \
    src/hook/stub_space.cpp src/hook/stub_space.hpp \
    src/hook/x86_64/assembler.hpp \
    src/hook/x86_64/frame.cpp src/hook/x86_64/frame.hpp \
    src/hook/x86_64/instruction.cpp src/hook/x86_64/instruction.hpp \
    src/hook/x86_64/sites.cpp \
    src/hook/x86_64/store.cpp \
    src/hook/x86_64/stub.cpp
else
src_hook_libhook_la_SOURCES += src/hook/entries_absent.cpp
endif
