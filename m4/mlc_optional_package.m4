# MLC_OPTIONAL_PACKAGE(MODULE, NAME, DEBIAN-PACKAGE, PURPOSE)
# Uses a pkg-config module if it is there. --with-MODULE insists on it, --without-MODULE declines.
# Sets have_MODULE, and in upper case MODULE_CFLAGS, MODULE_LIBS and the conditional HAVE_MODULE.
AC_DEFUN([MLC_OPTIONAL_PACKAGE], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [$2, for $4 (default: if found)])],
    [], [with_$1=check])
  have_$1=no
  AS_CASE([$with_$1],
    [no], [],
    [yes|check], [PKG_CHECK_MODULES(m4_toupper([$1]), [$1], [have_$1=yes], [:])],
    [AC_MSG_ERROR([--with-$1 takes no directory: add the one with $1.pc to PKG_CONFIG_PATH])])
  AS_IF([test "$with_$1" = yes && test "$have_$1" = no],
    [AC_MSG_ERROR([--with-$1 was given, but $2 was not found: install $3])])
  AM_CONDITIONAL([HAVE_]m4_toupper([$1]), [test "$have_$1" = yes])
])
