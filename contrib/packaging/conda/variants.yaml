# What conda-forge's own pinning would supply. glibc 2.28 is that of RHEL 8, and CUDA 13's oldest.
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
c_compiler: [gcc]
c_compiler_version: ["15"]
cxx_compiler: [gxx]
cxx_compiler_version: ["15"]
