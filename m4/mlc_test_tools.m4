# MLC_TEST_TOOLS
# Looks for what only the tests and benchmarks use. MLC_KERNELS uses nvcc too.
AC_DEFUN([MLC_TEST_TOOLS], [
  MLC_OPTIONAL_PACKAGE([gtest], [GoogleTest], [libgtest-dev], [most of the tests])
  MLC_OPTIONAL_PACKAGE([benchmark], [Google Benchmark], [libbenchmark-dev], [the lookup benchmark])

  AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=DIR], [the CUDA Toolkit, for the GPU kernels, tests and benchmarks])],
    [], [with_cuda=check])
  AS_CASE([$with_cuda],
    [no], [NVCC=],
    [yes|check], [AC_PATH_PROG([NVCC], [nvcc], [], [${CUDA_HOME:-/usr/local/cuda}/bin:$PATH])],
    [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])
  AS_IF([test -n "$NVCC"],
    [CUDA_HOME=$(dirname "$(dirname "$(readlink -f "$NVCC")")")],
    [test "$with_cuda" != check && test "$with_cuda" != no],
    [AC_MSG_ERROR([--with-cuda was given, but nvcc was not found: name the CUDA Toolkit with --with-cuda=DIR])])
  AC_SUBST([CUDA_HOME])
  AM_CONDITIONAL([HAVE_CUDA], [test -n "$NVCC"])
])
