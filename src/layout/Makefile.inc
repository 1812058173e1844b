noinst_LTLIBRARIES += src/layout/liblayout.la
src_layout_liblayout_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_layout_liblayout_la_SOURCES = \
    src/layout/layout.cpp src/layout/layout.hpp \
    src/layout/runs.cpp \
    src/layout/sequence.cpp src/layout/sequence.hpp
