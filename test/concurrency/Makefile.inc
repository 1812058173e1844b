# Linked with the library's objects rather than the library, so that it can read the arena's size.
check_PROGRAMS += test/concurrency/soak
test_concurrency_soak_SOURCES = \
    test/concurrency/buffers.cpp test/concurrency/buffers.hpp \
    test/concurrency/soak.cpp \
    test/concurrency/verdict.hpp \
    test/concurrency/witness.hpp \
    test/concurrency/worker.cpp test/concurrency/worker.hpp
test_concurrency_soak_CPPFLAGS = $(TEST_CPPFLAGS)
test_concurrency_soak_LDFLAGS = $(TEST_LINK_FLAGS)
test_concurrency_soak_LDADD = src/tools/check/libways.la $(src_api_libmemlocus_la_LIBADD)

EXTRA_DIST += \
    test/concurrency/ledger.pml \
    test/concurrency/publication.cpp \
    test/concurrency/readers.pml \
    test/concurrency/valgrind.sh
