if HAVE_CUDA
check_LTLIBRARIES += test/cuda/libtoolkit.la
test_cuda_libtoolkit_la_SOURCES = test/cuda/toolkit_test.cpp
test_cuda_libtoolkit_la_CPPFLAGS = $(AM_CPPFLAGS) -isystem $(CUDA_HOME)/include
endif
