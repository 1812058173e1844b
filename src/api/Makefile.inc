include_HEADERS = src/api/memlocus.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = memlocus.pc
