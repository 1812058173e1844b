if HAVE_CUDA
check_LTLIBRARIES += test/abi/libtoolkit.la
test_abi_libtoolkit_la_SOURCES = test/abi/toolkit_test.cpp
test_abi_libtoolkit_la_CPPFLAGS = $(AM_CPPFLAGS) -isystem $(CUDA_HOME)/include
endif
