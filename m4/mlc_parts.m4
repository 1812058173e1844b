# MLC_PARTS
# Lets an embedder leave out all but the library. Sets the conditionals WITH_ADAPTERS and
# WITH_COMMAND.
AC_DEFUN([MLC_PARTS], [
  AC_ARG_ENABLE([adapters],
    [AS_HELP_STRING([--disable-adapters],
      [leave out the adapters for UCX and Open MPI, and so the command])],
    [], [enable_adapters=yes])
  AC_ARG_ENABLE([command],
    [AS_HELP_STRING([--disable-command], [leave out the memlocus command, and so the tests])],
    [], [enable_command=$enable_adapters])
  AS_CASE([$enable_adapters,$enable_command],
    [yes,yes|yes,no|no,no], [],
    [no,yes], [AC_MSG_ERROR([the command preloads the adapters: drop --disable-adapters])],
    [AC_MSG_ERROR([--enable-adapters and --enable-command take yes or no])])
  AS_IF([test "$enable_adapters" = yes && test "$enable_shared" = no],
    [AC_MSG_ERROR([the adapters are shared libraries: add --disable-adapters to --disable-shared])])
  AM_CONDITIONAL([WITH_ADAPTERS], [test "$enable_adapters" = yes])
  AM_CONDITIONAL([WITH_COMMAND], [test "$enable_command" = yes])
])
