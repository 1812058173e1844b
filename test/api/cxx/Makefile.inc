# Built as C++17, which is all that memlocus.hpp asks for.
check_PROGRAMS += test/api/cxx/cxx_test
test_api_cxx_cxx_test_SOURCES = test/api/cxx/cxx_test.cpp
test_api_cxx_cxx_test_CPPFLAGS = $(EXAMPLE_CPPFLAGS) $(GTEST_CFLAGS)
test_api_cxx_cxx_test_CXXFLAGS = $(EXAMPLE_CXXFLAGS)
test_api_cxx_cxx_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_api_cxx_cxx_test_LDADD = $(EXAMPLE_LIBS) $(TEST_LIBS)
EXTRA_test_api_cxx_cxx_test_DEPENDENCIES = $(EXAMPLE_NEEDS)

if HAVE_CUDA
check_PROGRAMS += test/api/cxx/cccl_resource
test_api_cxx_cccl_resource_SOURCES = test/api/cxx/cccl_resource.cpp
test_api_cxx_cccl_resource_CPPFLAGS = -I$(srcdir)/src/include $(TOOLKIT_CPPFLAGS)
test_api_cxx_cccl_resource_CXXFLAGS = $(EXAMPLE_CXXFLAGS)
test_api_cxx_cccl_resource_LDFLAGS = $(TEST_LINK_FLAGS)
test_api_cxx_cccl_resource_LDADD = $(EXAMPLE_LIBS)
EXTRA_test_api_cxx_cccl_resource_DEPENDENCIES = $(EXAMPLE_NEEDS)
endif
