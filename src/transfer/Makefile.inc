noinst_LTLIBRARIES += src/transfer/libtransfer.la
src_transfer_libtransfer_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_transfer_libtransfer_la_SOURCES = \
    src/transfer/copy.hpp \
    src/transfer/gpu.hpp \
    src/transfer/staging.hpp
