pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = memlocus.pc

noinst_LTLIBRARIES += src/api/libapi.la
src_api_libapi_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_api_libapi_la_SOURCES = \
    src/api/events.cpp \
    src/api/introspection.cpp \
    src/api/lifetime.cpp src/api/lifetime.hpp \
    src/api/lookups.cpp \
    src/api/markers.cpp \
    src/api/names.cpp \
    src/api/pools.cpp \
    src/api/regions.cpp \
    src/api/reports.cpp \
    src/api/routes.cpp \
    src/api/sharing.cpp \
    src/api/sized.hpp

# Every layer in one archive, since src/track calls its backend in src/cuda as well as the reverse.
noinst_LTLIBRARIES += src/api/libcore.la
src_api_libcore_la_SOURCES =
src_api_libcore_la_LIBADD = src/api/libapi.la \
    src/report/libreport.la src/share/libshare.la \
    src/stack/libstack.la src/route/libroute.la src/pool/libpool.la src/stream/libstream.la \
    src/cuda/libcuda_layer.la src/track/libtrack.la src/event/libevent.la \
    src/cache/libcache.la src/hook/libhook.la src/config/libconfig.la src/base/libbase.la -ldl

# Without sources of its own it is linked as C, and so without libstdc++.
lib_LTLIBRARIES += src/api/libmemlocus.la
src_api_libmemlocus_la_SOURCES =
src_api_libmemlocus_la_LIBADD = src/api/libcore.la
src_api_libmemlocus_la_LDFLAGS = $(GUEST_LINK_FLAGS) -version-info $(LIBRARY_VERSION) \
    -Wl,--version-script=$(srcdir)/src/api/memlocus.map
EXTRA_src_api_libmemlocus_la_DEPENDENCIES = src/api/memlocus.map
EXTRA_DIST += src/api/memlocus.map
