# MLC_SUMMARY
# Says what will be built.
AC_DEFUN([MLC_SUMMARY], [
  AS_IF([test "$mlc_entry_patches" = no],
    [mlc_patches="no (--without-zydis): lookups of GPU memory will ask the driver"],
    [mlc_patches=yes])
  AS_IF([test "$with_python" = yes], [mlc_python="in $pythondir"], [mlc_python=no])
  AC_MSG_RESULT([
$PACKAGE_STRING, for $host

  Prefix             $prefix
  Compiler           $CXX $CXXFLAGS
  Debug checks       $enable_debug
  Shared library     $enable_shared
  Static library     $enable_static
  Entry patches      $mlc_patches
  MPI adapters       $enable_adapters
  GPU kernels        $mlc_kernels
  Command            $enable_command
  memlocus report    $mlc_report_command
  Python package     $mlc_python

For tests and benchmarks only:

  GoogleTest         $have_gtest
  Google Benchmark   $have_benchmark
  CUDA Toolkit       ${NVCC:-no}
])
])
