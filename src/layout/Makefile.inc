noinst_LTLIBRARIES += src/layout/liblayout.la
src_layout_liblayout_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_layout_liblayout_la_SOURCES = \
    src/layout/layout.hpp
