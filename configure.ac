AC_PREREQ([2.69])
AC_INIT([memlocus], [0.3.0])
AC_CONFIG_SRCDIR([src/include/memlocus.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST

AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
LT_INIT([pic-only])
PKG_PROG_PKG_CONFIG
AC_LANG([C++])

MLC_COMPILER
MLC_PARTS
MLC_ZYDIS
MLC_PYTHON
MLC_REPORT_COMMAND
MLC_TEST_TOOLS
MLC_KERNELS

# What is linked by pkg-config must start without LD_LIBRARY_PATH.
AS_IF([test "$prefix" != /usr], [PC_RUN_PATH=' -Wl,-rpath,${libdir}'])
AC_SUBST([PC_RUN_PATH])

AC_CONFIG_FILES([Makefile memlocus.pc:src/api/memlocus.pc.in
                 memlocus-mpi.pc:src/adapter/memlocus-mpi.pc.in])
AC_OUTPUT
MLC_SUMMARY
