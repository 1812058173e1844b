noinst_LTLIBRARIES += src/base/libbase.la
src_base_libbase_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_base_libbase_la_SOURCES = \
    src/base/function_ref.hpp \
    src/base/log.cpp src/base/log.hpp \
    src/base/mutex.hpp \
    src/base/options.hpp \
    src/base/os.cpp src/base/os.hpp \
    src/base/range.hpp \
    src/base/text.hpp
