# The ways do not use libmemlocus, so that tests can run them in programs without it.
noinst_LTLIBRARIES += src/tools/check/libways.la src/tools/check/libcheck.la

src_tools_check_libways_la_SOURCES = \
    src/tools/check/driver.cpp src/tools/check/driver.hpp \
    src/tools/check/exporter.cpp src/tools/check/exporter.hpp \
    src/tools/check/gpu.hpp \
    src/tools/check/way.cpp src/tools/check/way.hpp \
    src/tools/check/way_families.cpp src/tools/check/way_families.hpp \
    src/tools/check/graph_ways.cpp \
    src/tools/check/import_ways.cpp \
    src/tools/check/vmm_ways.cpp \
    src/tools/check/plain_ways.cpp \
    src/tools/check/pool_ways.cpp \
    src/tools/check/teardown_ways.cpp \
    src/tools/check/variable_ways.cpp
src_tools_check_libways_la_LIBADD = -ldl -lpthread

src_tools_check_libcheck_la_SOURCES = \
    src/tools/check/check.cpp src/tools/check/check.hpp \
    src/tools/check/compare.cpp src/tools/check/compare.hpp
src_tools_check_libcheck_la_LIBADD = src/tools/check/libways.la src/tools/libcommand.la
