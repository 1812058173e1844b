# memlocus.m4: finds memlocus for an MPI's or a transport's configure script.
# serial 1

# MEMLOCUS_CHECK([BUNDLED-FOLDER])
#
# Adds these options:
#
#   --with-memlocus=DIR          the one installed in DIR, or fail
#   --with-memlocus              one where the compiler looks, else the bundled one, else fail
#   --with-memlocus=bundled      the one in BUNDLED-FOLDER, or fail
#   --without-memlocus           none
#   --with-memlocus-libdir=DIR   where the library is, if not in DIR/lib, lib64 or lib/TRIPLET
#
# Without an option it looks as --with-memlocus does, but goes on if there is none.
#
# Sets have_memlocus to yes or no, and defines HAVE_MEMLOCUS as a macro and, under automake, as a
# conditional. Substitutes MEMLOCUS_CPPFLAGS, MEMLOCUS_LIBS, and MEMLOCUS_SUBDIR for SUBDIRS.
#
# BUNDLED-FOLDER holds an unpacked release. Only its library is built; link to it with libtool.
AC_DEFUN([MEMLOCUS_CHECK], [
  AC_REQUIRE([AC_PROG_CC])
  AC_ARG_WITH([memlocus],
    [AS_HELP_STRING([--with-memlocus=DIR],
      [classify GPU memory with the memlocus in DIR]m4_ifnblank([$1], [[, or `bundled']]))],
    [], [with_memlocus=check])
  AC_ARG_WITH([memlocus-libdir],
    [AS_HELP_STRING([--with-memlocus-libdir=DIR], [where libmemlocus is])])

  have_memlocus=no MEMLOCUS_SUBDIR=
  AS_CASE([$with_memlocus], [no|bundled], [], [_MEMLOCUS_INSTALLED])
  m4_ifnblank([$1],
    [AS_CASE([$have_memlocus,$with_memlocus],
      [no,yes|no,check|no,bundled], [_MEMLOCUS_BUNDLED([$1])])])

  AS_CASE([$have_memlocus,$with_memlocus],
    [yes,*], [AC_DEFINE([HAVE_MEMLOCUS], [1], [Define to 1 to use memlocus.])],
    [no,no|no,check], [MEMLOCUS_CPPFLAGS= MEMLOCUS_LIBS=],
    [AC_MSG_ERROR([--with-memlocus=$with_memlocus was given, but no usable memlocus was found])])
  AC_SUBST([MEMLOCUS_CPPFLAGS])
  AC_SUBST([MEMLOCUS_LIBS])
  AC_SUBST([MEMLOCUS_SUBDIR])
  m4_ifdef([AM_CONDITIONAL], [AM_CONDITIONAL([HAVE_MEMLOCUS], [test "$have_memlocus" = yes])])
])

AC_DEFUN([_MEMLOCUS_INSTALLED], [
  AC_MSG_CHECKING([for an installed memlocus])
  MEMLOCUS_CPPFLAGS= MEMLOCUS_LIBS=-lmemlocus memlocus_libdir=$with_memlocus_libdir
  memlocus_plausible=yes
  AS_CASE([$with_memlocus], [yes|check], [], [
    # Lest the compiler fall back on another copy than the one that was named.
    test -f "$with_memlocus/include/memlocus.h" || memlocus_plausible=no
    MEMLOCUS_CPPFLAGS=-I$with_memlocus/include
    for memlocus_try in lib lib64 "lib/`$CC -print-multiarch 2>/dev/null`"; do
      if test -z "$memlocus_libdir" && test -f "$with_memlocus/$memlocus_try/libmemlocus.so"; then
        memlocus_libdir=$with_memlocus/$memlocus_try
      fi
    done
    test -n "$memlocus_libdir" || memlocus_plausible=no])
  AS_IF([test -n "$memlocus_libdir"],
    [MEMLOCUS_LIBS="-L$memlocus_libdir -Wl,-rpath,$memlocus_libdir $MEMLOCUS_LIBS"])

  AS_IF([test "$memlocus_plausible" = yes], [
    memlocus_saved_cppflags=$CPPFLAGS memlocus_saved_libs=$LIBS
    CPPFLAGS="$MEMLOCUS_CPPFLAGS $CPPFLAGS" LIBS="$MEMLOCUS_LIBS $LIBS"
    AC_LANG_PUSH([C])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <memlocus.h>]], [[return mlc_init();]])],
      [have_memlocus=yes])
    AC_LANG_POP([C])
    CPPFLAGS=$memlocus_saved_cppflags LIBS=$memlocus_saved_libs])
  AC_MSG_RESULT([$have_memlocus])
])

AC_DEFUN([_MEMLOCUS_BUNDLED], [
  AC_MSG_CHECKING([for a bundled memlocus in $1])
  AS_IF([test -f "$srcdir/$1/configure"], [
    have_memlocus=yes MEMLOCUS_SUBDIR=$1
    MEMLOCUS_CPPFLAGS='-I$(top_srcdir)/$1/src/api'
    MEMLOCUS_LIBS='$(top_builddir)/$1/src/api/libmemlocus.la'
    AC_CONFIG_SUBDIRS([$1])
    # Put first, so that the user's own options win.
    ac_configure_args="--disable-adapters $ac_configure_args"])
  AC_MSG_RESULT([$have_memlocus])
])
