noinst_LTLIBRARIES += src/base/libbase.la
src_base_libbase_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_base_libbase_la_SOURCES = \
    src/base/arena.cpp src/base/arena.hpp \
    src/base/config/machine.cpp src/base/config/machine.hpp \
    src/base/config/section.cpp src/base/config/section.hpp \
    src/base/config/settings.cpp src/base/config/settings.hpp \
    src/base/config/sources.cpp src/base/config/sources.hpp \
    src/base/config/syntax.cpp src/base/config/syntax.hpp \
    src/base/config/table.hpp \
    src/base/config/types.cpp src/base/config/types.hpp \
    src/base/config/ucx_library.cpp src/base/config/ucx_library.hpp \
    src/base/escape.hpp \
    src/base/function_ref.hpp \
    src/base/log.cpp src/base/log.hpp \
    src/base/maps.cpp src/base/maps.hpp \
    src/base/mutex.cpp src/base/mutex.hpp \
    src/base/names.hpp \
    src/base/options.cpp src/base/options.hpp \
    src/base/os.cpp src/base/os.hpp \
    src/base/range.hpp \
    src/base/shared.hpp \
    src/base/state_lock.cpp src/base/state_lock.hpp \
    src/base/strings.hpp \
    src/base/text.hpp
