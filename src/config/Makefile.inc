noinst_LTLIBRARIES += src/config/libconfig.la
src_config_libconfig_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_config_libconfig_la_SOURCES = \
    src/config/machine.cpp src/config/machine.hpp \
    src/config/options.cpp src/config/options.hpp \
    src/config/section.cpp src/config/section.hpp \
    src/config/settings.cpp src/config/settings.hpp \
    src/config/sources.cpp src/config/sources.hpp \
    src/config/syntax.cpp src/config/syntax.hpp \
    src/config/table.hpp \
    src/config/types.cpp src/config/types.hpp \
    src/config/ucx_library.cpp src/config/ucx_library.hpp
