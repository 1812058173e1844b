noinst_LTLIBRARIES += src/route/libroute.la
src_route_libroute_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_route_libroute_la_SOURCES = \
    src/route/choice.hpp \
    src/route/refusals.cpp src/route/refusals.hpp \
    src/route/route.cpp src/route/route.hpp \
    src/route/vmm_range.cpp src/route/vmm_range.hpp \
    src/route/way.hpp
