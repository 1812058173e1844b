noinst_LTLIBRARIES += src/zero_copy/libzero_copy.la
src_zero_copy_libzero_copy_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_zero_copy_libzero_copy_la_SOURCES = \
    src/zero_copy/part.cpp src/zero_copy/part.hpp \
    src/zero_copy/start.cpp src/zero_copy/start.hpp
