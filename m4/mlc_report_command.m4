# MLC_REPORT_COMMAND
# Builds `memlocus report` if its libraries are there. It links to find out, since in a cross-build
# pkg-config may answer for the build machine. Sets REPORT_COMMAND_LIBS, mlc_report_command and
# the conditional WITH_REPORT_COMMAND.
AC_DEFUN([MLC_REPORT_COMMAND], [
  AC_ARG_ENABLE([report-command],
    [AS_HELP_STRING([--enable-report-command],
      [`memlocus report', which needs libdw and simdjson (default: if found)])],
    [], [enable_report_command=check])
  mlc_report_command=no
  AS_IF([test "$enable_command" = yes && test "$enable_report_command" != no], [
    AC_MSG_CHECKING([for libdw and simdjson])
    AC_SUBST([REPORT_COMMAND_LIBS], ["-ldw -lsimdjson"])
    mlc_saved_libs=$LIBS
    LIBS="$REPORT_COMMAND_LIBS $LIBS"
    AC_LINK_IFELSE(
      [AC_LANG_PROGRAM([[#include <elfutils/libdwfl.h>
                         #if !__has_include(<simdjson.h>)
                         #error
                         #endif]], [[return dwfl_errno();]])],
      [mlc_report_command=yes], [mlc_report_command="no: it needs libdw-dev and libsimdjson-dev"])
    LIBS=$mlc_saved_libs
    AC_MSG_RESULT([$mlc_report_command])])
  AS_IF([test "$enable_report_command" = yes && test "$mlc_report_command" != yes],
    [AC_MSG_ERROR([--enable-report-command needs the command, libdw-dev and libsimdjson-dev])])
  AM_CONDITIONAL([WITH_REPORT_COMMAND], [test "$mlc_report_command" = yes])
])
