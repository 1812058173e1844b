check_PROGRAMS += test/track/track_test
test_track_track_test_SOURCES = \
    test/track/calls_test.cpp \
    test/track/fake_driver.cpp test/track/fake_driver.hpp \
    test/track/fixture.hpp \
    test/track/lookups_test.cpp \
    test/track/random_test.cpp \
    test/track/track_test.cpp
test_track_track_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_track_track_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_track_track_test_LDADD = src/track/libtrack.la src/event/libevent.la src/cache/libcache.la \
    src/base/libbase.la $(TEST_LIBS)

check_PROGRAMS += test/track/one_free
test_track_one_free_LDFLAGS = $(TEST_LINK_FLAGS)
test_track_one_free_LDADD = src/api/libmemlocus.la -ldl

# Linked with the library's objects rather than the library, so that it can read the arena's size.
check_PROGRAMS += test/track/soak
test_track_soak_SOURCES = \
    test/track/buffers.cpp test/track/buffers.hpp \
    test/track/soak.cpp \
    test/track/teardowns.cpp \
    test/track/verdict.hpp \
    test/track/witness.hpp \
    test/track/worker.cpp test/track/worker.hpp
test_track_soak_CPPFLAGS = $(TEST_CPPFLAGS)
test_track_soak_LDFLAGS = $(TEST_LINK_FLAGS)
test_track_soak_LDADD = src/tools/check/libways.la src/api/libcore.la

EXTRA_DIST += \
    test/track/model/driver.pml \
    test/track/model/flaws.pml \
    test/track/model/locked.pml \
    test/track/model/properties.pml \
    test/track/model/records.pml \
    test/track/model/threads.pml \
    test/track/model/unlocked.pml \
    test/track/publication.cpp \
    test/track/readers.pml \
    test/track/leaves.pml \
    test/track/valgrind.sh
