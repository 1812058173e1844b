check_PROGRAMS += test/hook/hook_test
test_hook_hook_test_SOURCES = \
    test/hook/imports_test.cpp test/hook/process_test.cpp test/hook/support.hpp
test_hook_hook_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_hook_hook_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_hook_hook_test_LDADD = src/hook/libhook.la src/base/libbase.la $(TEST_LIBS)
if HAVE_ZYDIS
test_hook_hook_test_SOURCES += test/hook/entries_test.cpp test/hook/probe.S test/hook/probe.hpp
endif
if !X86_64
test_hook_hook_test_SOURCES += test/hook/aarch64_test.cpp

# Linked without the C library's start files, which may lack landing pads.
check_LTLIBRARIES += test/hook/plugins/libguarded.la
test_hook_plugins_libguarded_la_SOURCES = test/hook/plugins/guarded.S
test_hook_plugins_libguarded_la_LDFLAGS = $(HOOK_PLUGIN_FLAGS) -Wc,-nostdlib
endif

check_PROGRAMS += test/hook/program
test_hook_program_SOURCES = test/hook/program.cpp
test_hook_program_CXXFLAGS = $(AM_CXXFLAGS) -fno-pie
test_hook_program_LDFLAGS = -no-install -no-pie -Wl,-z,lazy \
    -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/first:$$ORIGIN/second'
test_hook_program_LDADD = src/hook/libhook.la src/base/libbase.la

# Without -rpath, libtool would make an archive of a library that is not installed.
HOOK_PLUGIN_FLAGS = -avoid-version -shared -rpath /nowhere
HOOK_PROVIDER = test/hook/plugins/libprovider.la
EXTRA_DIST += test/hook/emulated.sh test/hook/plugins/provider.map

check_LTLIBRARIES += test/hook/plugins/libprovider.la
test_hook_plugins_libprovider_la_SOURCES = test/hook/plugins/provider.c
test_hook_plugins_libprovider_la_LDFLAGS = $(HOOK_PLUGIN_FLAGS) \
    -Wl,--version-script=$(srcdir)/test/hook/plugins/provider.map

check_LTLIBRARIES += test/hook/plugins/libinterposer.la
test_hook_plugins_libinterposer_la_SOURCES = test/hook/plugins/interposer.c
test_hook_plugins_libinterposer_la_LDFLAGS = $(HOOK_PLUGIN_FLAGS)

check_LTLIBRARIES += test/hook/plugins/liblazy.la
test_hook_plugins_liblazy_la_SOURCES = test/hook/plugins/importer.c
test_hook_plugins_liblazy_la_LDFLAGS = $(HOOK_PLUGIN_FLAGS) -Wl,-z,lazy \
    -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/sub'
test_hook_plugins_liblazy_la_LIBADD = $(HOOK_PROVIDER) -ldl

check_LTLIBRARIES += test/hook/plugins/librelro.la
test_hook_plugins_librelro_la_SOURCES = test/hook/plugins/importer.c
test_hook_plugins_librelro_la_LDFLAGS = $(HOOK_PLUGIN_FLAGS) -Wl,-z,now,-z,relro
test_hook_plugins_librelro_la_LIBADD = $(HOOK_PROVIDER) -ldl

check_LTLIBRARIES += test/hook/plugins/libnoplt.la
test_hook_plugins_libnoplt_la_SOURCES = test/hook/plugins/importer.c
test_hook_plugins_libnoplt_la_CFLAGS = $(AM_CFLAGS) -fno-plt
test_hook_plugins_libnoplt_la_LDFLAGS = $(HOOK_PLUGIN_FLAGS) -Wl,-z,now,-z,relro
test_hook_plugins_libnoplt_la_LIBADD = $(HOOK_PROVIDER) -ldl
