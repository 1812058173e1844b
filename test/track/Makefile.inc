# Linked with the library's objects rather than the library, so that it can read the arena's size.
check_PROGRAMS += test/track/soak
test_track_soak_SOURCES = \
    test/track/buffers.cpp test/track/buffers.hpp \
    test/track/soak.cpp \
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
