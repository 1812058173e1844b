noinst_LTLIBRARIES += src/stream/libstream.la
src_stream_libstream_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_stream_libstream_la_SOURCES = \
    src/stream/capture.cpp src/stream/capture.hpp \
    src/stream/context.cpp src/stream/context.hpp \
    src/stream/driver_calls.cpp src/stream/driver_calls.hpp \
    src/stream/handle_table.hpp \
    src/stream/marker.cpp src/stream/marker.hpp \
    src/stream/tracked_stream.cpp src/stream/tracked_stream.hpp
