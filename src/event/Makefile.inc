noinst_LTLIBRARIES += src/event/libevent.la
src_event_libevent_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_event_libevent_la_SOURCES = \
    src/event/call_handler.cpp src/event/call_handler.hpp \
    src/event/subscriptions.cpp src/event/subscriptions.hpp
