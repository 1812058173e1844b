# For rattler-build, from within an unpacked release tarball; ../build-conda does that.
package:
  name: memlocus
  version: 0.3.0

source:
  - path: ../../..
    use_gitignore: false # it would leave out configure
  # conda-forge has no Zydis. ZYDIS_SOURCE may name a copy of its sources, with Zycore's headers.
  - if: x86_64 and env.exists("ZYDIS_SOURCE")
    then:
      path: ${{ env.get("ZYDIS_SOURCE") }}
      use_gitignore: false
      target_directory: zydis
  - if: x86_64 and not env.exists("ZYDIS_SOURCE")
    then:
      git: https://github.com/zyantific/zydis.git
      rev: 1ba75aeefae37094c7be8eba07ff81d4fe0f1f20 # 4.0.0
      target_directory: zydis

build:
  number: 0
  skip: not linux
  python:
    version_independent: true # the package uses ctypes

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - clang # for the GPU kernels
    - make
    - pkg-config
  host:
    - elfutils
    - python
    - simdjson
  run:
    - python >=3.9

tests:
  - script:
      - test "$(memlocus --version)" = "memlocus $PKG_VERSION"
      - memlocus run -- cat /proc/self/maps | grep -F "$PREFIX/lib/libmemlocus-mpi.so"
      - memlocus report --help
      - python -c 'import memlocus; assert memlocus.kind(b"x") == "host"'

about:
  summary: Lets MPI calls take any CUDA buffer quickly, and reports why a job was slow or died
  license: BSD-3-Clause AND MIT
  license_file:
    - LICENSE
    - if: x86_64
      then:
        - zydis/LICENSE
        - zydis/dependencies/zycore/LICENSE
