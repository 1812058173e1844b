ACLOCAL_AMFLAGS = -I m4
SUBDIRS = $(MEMLOCUS_SUBDIR) .

lib_LTLIBRARIES = libtransport.la
libtransport_la_SOURCES = transport.c transport.h
libtransport_la_CPPFLAGS = $(MEMLOCUS_CPPFLAGS)
libtransport_la_LIBADD = $(MEMLOCUS_LIBS)

bin_PROGRAMS = transport-info
transport_info_SOURCES = transport-info.c
transport_info_LDADD = libtransport.la
