noinst_LTLIBRARIES += src/stack/libstack.la
src_stack_libstack_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_stack_libstack_la_SOURCES = \
    src/stack/abilities.hpp \
    src/stack/job.cpp src/stack/job.hpp \
    src/stack/mps.hpp \
    src/stack/name_list.hpp \
    src/stack/owner.cpp src/stack/owner.hpp \
    src/stack/software.hpp \
    src/stack/transports.cpp src/stack/transports.hpp
