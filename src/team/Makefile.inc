noinst_LTLIBRARIES += src/team/libteam.la
src_team_libteam_la_CXXFLAGS = $(PRELOAD_CXXFLAGS)
src_team_libteam_la_SOURCES = \
    src/team/exports.cpp src/team/exports.hpp \
    src/team/mappings.cpp src/team/mappings.hpp \
    src/team/one_pass.cpp src/team/one_pass.hpp \
    src/team/plan.hpp \
    src/team/proof.cpp src/team/proof.hpp \
    src/team/segment.cpp src/team/segment.hpp \
    src/team/team.cpp src/team/team.hpp
