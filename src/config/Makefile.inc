noinst_LTLIBRARIES += src/config/libconfig.la
src_config_libconfig_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_config_libconfig_la_SOURCES = \
    src/config/heap_buffer.hpp \
    src/config/machine_info.cpp src/config/machine_info.hpp \
    src/config/options.cpp src/config/options.hpp \
    src/config/conf_section.cpp src/config/conf_section.hpp \
    src/config/settings.cpp src/config/settings.hpp \
    src/config/sources.cpp src/config/sources.hpp \
    src/config/conf_syntax.cpp src/config/conf_syntax.hpp \
    src/config/option_table.hpp \
    src/config/value_types.cpp src/config/value_types.hpp \
    src/config/ucx_directory.cpp src/config/ucx_directory.hpp
