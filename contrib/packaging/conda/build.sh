#!/usr/bin/env bash
# rattler-build runs this in the sources, with its compilers and their flags in the environment.
set -euo pipefail

# Only the decoder and the encoder, with hidden symbols: a program may have a Zydis of its own.
build_zydis() (
    cd zydis
    cp -r dependencies/zycore/include/Zycore include
    mkdir lib && cd lib
    # shellcheck disable=SC2086,SC2153 # it holds several words
    "$CC" $CFLAGS -c -fPIC -fvisibility=hidden -DZYDIS_STATIC_BUILD -DZYCORE_STATIC_BUILD \
        -I../include -I../src ../src/{Decoder,DecoderData,Encoder,EncoderData,Register,SharedData,Utils}.c
    "$AR" rcs libZydis.a ./*.o
)

# Not --with-zydis, which would leave a run path into the build.
if [[ -d zydis ]]; then
    build_zydis
    CPPFLAGS+=" -isystem $PWD/zydis/include" LDFLAGS+=" -L$PWD/zydis/lib"
fi

mkdir build && cd build
../configure --prefix="$PREFIX" --with-python-dir="$SP_DIR" --disable-static \
    --disable-dependency-tracking --enable-report-command \
    --without-gtest --without-benchmark --without-cuda
make -j"$CPU_COUNT"
make install

# Without the archive, nothing needs Zydis or libtool's files. Activation takes the module's place.
sed -i '/^Libs.private:/d' "$PREFIX/lib/pkgconfig/memlocus.pc"
rm "$PREFIX"/lib/libmemlocus*.la "$PREFIX"/lib/memlocus/ucx/*.la "$SP_DIR"/memlocus/*.la
rm -r "$PREFIX/share/modulefiles/memlocus"
