# The fuzz targets, as programs that replay the corpus. test/fuzz/run does the fuzzing.

EXTRA_DIST += test/fuzz/corpus test/fuzz/run
FUZZ_REPLAY = test/fuzz/fuzz.hpp test/fuzz/replay.cpp

check_PROGRAMS += test/fuzz/config test/fuzz/maps test/fuzz/share test/fuzz/aarch64
test_fuzz_config_SOURCES = $(FUZZ_REPLAY) test/fuzz/config.cpp
test_fuzz_config_CPPFLAGS = $(TEST_CPPFLAGS)
test_fuzz_config_LDADD = src/config/libconfig.la src/base/libbase.la

test_fuzz_maps_SOURCES = $(FUZZ_REPLAY) test/fuzz/maps.cpp
test_fuzz_maps_CPPFLAGS = $(TEST_CPPFLAGS)
test_fuzz_maps_LDADD = src/base/libbase.la

test_fuzz_share_SOURCES = $(FUZZ_REPLAY) test/fuzz/share.cpp
test_fuzz_share_CPPFLAGS = $(TEST_CPPFLAGS)
test_fuzz_share_LDADD = src/share/libshare.la

# It runs no aarch64 code, so it is built on every machine.
test_fuzz_aarch64_SOURCES = $(FUZZ_REPLAY) test/fuzz/aarch64.cpp test/fuzz/prologue.hpp \
    src/hook/aarch64/instruction.cpp src/hook/aarch64/jump_sites.cpp src/hook/aarch64/stub.cpp
test_fuzz_aarch64_CPPFLAGS = $(TEST_CPPFLAGS)

if HAVE_ZYDIS
check_PROGRAMS += test/fuzz/x86_64
test_fuzz_x86_64_SOURCES = $(FUZZ_REPLAY) test/fuzz/prologue.hpp test/fuzz/x86_64.cpp
test_fuzz_x86_64_CPPFLAGS = $(TEST_CPPFLAGS) $(ZYDIS_CPPFLAGS)
test_fuzz_x86_64_LDADD = src/hook/libhook.la
endif
