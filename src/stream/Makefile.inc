noinst_LTLIBRARIES += src/stream/libstream.la
src_stream_libstream_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_stream_libstream_la_SOURCES = \
    src/stream/caller_stream.cpp src/stream/caller_stream.hpp \
    src/stream/capture.cpp src/stream/capture.hpp \
    src/stream/context.cpp src/stream/context.hpp \
    src/stream/context_wait.cpp src/stream/context_wait.hpp \
    src/stream/default_stream.cpp src/stream/default_stream.hpp \
    src/stream/driver_calls.cpp src/stream/driver_calls.hpp \
    src/stream/handle_table.hpp \
    src/stream/marker.cpp src/stream/marker.hpp \
    src/stream/order.cpp src/stream/order.hpp
