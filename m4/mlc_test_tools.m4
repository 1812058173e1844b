# MLC_TEST_TOOLS
# Looks for what only the tests and benchmarks use. Nothing found here changes the libraries.
AC_DEFUN([MLC_TEST_TOOLS], [
  PKG_CHECK_MODULES([GTEST], [gtest], [have_gtest=yes], [have_gtest=no])
  AM_CONDITIONAL([HAVE_GTEST], [test "$have_gtest" = yes])

  AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=DIR], [the CUDA Toolkit, for tests and benchmarks only])],
    [], [with_cuda=check])
  AS_CASE([$with_cuda],
    [no], [NVCC=],
    [yes|check], [AC_PATH_PROG([NVCC], [nvcc], [], [${CUDA_HOME:-/usr/local/cuda}/bin:$PATH])],
    [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])
  AS_IF([test -n "$NVCC"],
    [CUDA_HOME=$(dirname "$(dirname "$(readlink -f "$NVCC")")")],
    [test "$with_cuda" != check && test "$with_cuda" != no],
    [AC_MSG_ERROR([--with-cuda was given, but nvcc was not found])])
  AC_SUBST([CUDA_HOME])
  AM_CONDITIONAL([HAVE_CUDA], [test -n "$NVCC"])
])
