# MLC_ZYDIS
# Finds the decoder that entry patching needs on x86-64. Sets ZYDIS_CPPFLAGS, ZYDIS_LIBS, the
# conditional HAVE_ZYDIS, and HAVE_ENTRY_PATCHES as a macro and a conditional. Its absence is an
# error unless it was declined: a build that silently lacked entry patches would be slow for no
# visible reason.
AC_DEFUN([MLC_ZYDIS], [
  AC_ARG_WITH([zydis],
    [AS_HELP_STRING([--with-zydis=DIR],
      [where Zydis 4 is installed; --without-zydis builds without x86-64 entry patches])],
    [], [with_zydis=yes])
  AS_IF([test "$host_cpu" != x86_64], [with_zydis=no])

  AS_IF([test "$with_zydis" != no], [
    ZYDIS_LIBS=-lZydis
    AS_IF([test "$with_zydis" != yes], [
      ZYDIS_CPPFLAGS="-isystem $with_zydis/include"
      ZYDIS_LIBS="-L$with_zydis/lib -Wl,-rpath,$with_zydis/lib $ZYDIS_LIBS"])

    AC_MSG_CHECKING([for Zydis 4])
    mlc_saved_flags=$CPPFLAGS mlc_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $ZYDIS_CPPFLAGS" LIBS="$ZYDIS_LIBS $LIBS"
    AC_LINK_IFELSE(
      [AC_LANG_PROGRAM([[#include <Zydis/Zydis.h>]], [[ZydisDecoderDecodeFull(0, 0, 0, 0, 0);]])],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       AC_MSG_ERROR([Zydis 4 was not found: install libzydis-dev, or pass --with-zydis=DIR or --without-zydis])])
    CPPFLAGS=$mlc_saved_flags LIBS=$mlc_saved_libs
  ])
  AC_SUBST([ZYDIS_CPPFLAGS])
  AC_SUBST([ZYDIS_LIBS])
  AM_CONDITIONAL([HAVE_ZYDIS], [test "$with_zydis" != no])

  mlc_entry_patches=yes
  AS_IF([test "$host_cpu" = x86_64 && test "$with_zydis" = no],
    [mlc_entry_patches=no],
    [AC_DEFINE([HAVE_ENTRY_PATCHES], [1], [Define to 1 if entries can be patched.])])
  AM_CONDITIONAL([HAVE_ENTRY_PATCHES], [test "$mlc_entry_patches" = yes])
])
