noinst_LTLIBRARIES += src/track/libtrack.la
src_track_libtrack_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_track_libtrack_la_SOURCES = \
    src/track/alloc.cpp src/track/alloc.hpp \
    src/track/backend.hpp \
    src/track/finish_call.cpp src/track/finish_call.hpp \
    src/track/free.cpp src/track/free.hpp \
    src/track/groups.cpp src/track/groups.hpp \
    src/track/in_flight.cpp src/track/in_flight.hpp \
    src/track/invariants.cpp src/track/invariants.hpp \
    src/track/lazy_records.cpp src/track/lazy_records.hpp \
    src/track/lookup.cpp src/track/lookup.hpp \
    src/track/mode.cpp src/track/mode.hpp \
    src/track/pending_event.hpp \
    src/track/pinning.cpp src/track/pinning.hpp \
    src/track/record.hpp \
    src/track/record_states.cpp src/track/record_states.hpp \
    src/track/region_events.cpp src/track/region_events.hpp \
    src/track/registration.cpp src/track/registration.hpp \
    src/track/replay.cpp src/track/replay.hpp \
    src/track/teardown.cpp src/track/teardown.hpp \
    src/track/territory.cpp src/track/territory.hpp
