check_PROGRAMS += test/examples/transport_test
test_examples_transport_test_SOURCES = test/examples/transport_test.cpp
test_examples_transport_test_CPPFLAGS = $(TEST_CPPFLAGS) $(EXAMPLE_CPPFLAGS)
test_examples_transport_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_examples_transport_test_LDADD = \
    contrib/examples/libtransport.la src/tools/check/libways.la $(EXAMPLE_LIBS) $(TEST_LIBS)
EXTRA_test_examples_transport_test_DEPENDENCIES = $(EXAMPLE_NEEDS)

EXTRA_DIST += test/examples/block_pool_test.c test/examples/torch_test.py
