# A transport that uses an installed memlocus, a bundled one, or none.
#
#     cp PREFIX/share/aclocal/memlocus.m4 m4/    # or contrib/packaging/memlocus.m4, of the sources
#     autoreconf --install --no-recursive
#     ./configure --with-memlocus=PREFIX
#
# To bundle it instead, unpack a release tarball as memlocus/, and pass --with-memlocus=bundled.
AC_INIT([transport], [1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign])
LT_INIT

MEMLOCUS_CHECK([memlocus])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
