# MLC_BENCHMARK
# Looks for Google Benchmark, which only contrib/bench uses.
AC_DEFUN([MLC_BENCHMARK], [
  PKG_CHECK_MODULES([BENCHMARK], [benchmark], [have_benchmark=yes], [have_benchmark=no])
  AM_CONDITIONAL([HAVE_BENCHMARK], [test "$have_benchmark" = yes])
])
