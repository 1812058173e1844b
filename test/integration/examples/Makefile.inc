check_PROGRAMS += test/integration/examples/transport_test
test_integration_examples_transport_test_SOURCES = test/integration/examples/transport_test.cpp
test_integration_examples_transport_test_CPPFLAGS = $(TEST_CPPFLAGS) $(EXAMPLE_CPPFLAGS)
test_integration_examples_transport_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_integration_examples_transport_test_LDADD = \
    src/tools/check/libways.la $(EXAMPLE_LIBS) $(TEST_LIBS)
EXTRA_test_integration_examples_transport_test_DEPENDENCIES = $(EXAMPLE_NEEDS)

EXTRA_DIST += test/integration/examples/block_pool_test.c test/integration/examples/torch_test.py
