#!/bin/sh
# No flag may change a bit of a result. The build's own rules compile two probes, whose code must be
# the same with each such flag as without it.
. "${srcdir:-.}/tests/tap.sh"

# build PROBE MAKE-ARGUMENT...
build() {
    probe=tests/flags/$1.lo
    shift
    mkdir -p tests/flags/.deps
    rm -f "$probe"
    MAKEFLAGS= $MAKE "$probe" "$@" >&2
}

host_code() {
    build host WARNING_CFLAGS= "$@"
    objdump -d tests/flags/.libs/host.o
}

device_code() {
    build device WARNING_NVCCFLAGS= NVCC_ARCH_FLAGS="-arch=compute_75 --keep --keep-dir=$work" "$@"
    grep '\.f32' "$work/device.ptx"
}

fast_math_does_not_reach_the_c_compiler() {
    fma=
    [ "$(uname -m)" != x86_64 ] || fma=-mfma
    host_code CFLAGS="-O3 $fma" >"$work/exact"
    grep probe "$work/exact"
    for flags in -Ofast -ffast-math -funsafe-math-optimizations -ffp-contract=fast -ffinite-math-only \
        '-fassociative-math -freciprocal-math -fno-signed-zeros'; do
        host_code CFLAGS="-O3 $fma $flags" | diff "$work/exact" -
        host_code CFLAGS="-O3 $fma" CPPFLAGS="$flags" | diff "$work/exact" -
    done
}

# GCC would link in code that flushes subnormals for the whole process.
fast_math_does_not_reach_the_linker() {
    MAKEFLAGS= $MAKE -n -W src/version.lo libndmove.la V=1 CC="$CC -ffast-math" CFLAGS=-Ofast \
        LDFLAGS=-funsafe-math-optimizations >"$work/out"
    printed 'mode=link'
    if printed '-Ofast|-ffast-math|-funsafe-math'; then return 1; fi
}

fast_math_does_not_reach_nvcc() {
    grep -q '^#define HAVE_CUDA' config.h || skip "no CUDA"
    given=$(sed -n 's/^NVCCFLAGS = //p' Makefile)
    device_code >"$work/exact"
    for flags in --use_fast_math '-ftz=true -prec-div=false -fmad=true'; do
        device_code NVCCFLAGS="$given $flags" | diff "$work/exact" -
        (export NVCC_APPEND_FLAGS="$flags" && device_code) | diff "$work/exact" -
    done
}

configure_refuses_what_it_cannot_cancel() {
    configure=$(cd "$srcdir" && pwd)/configure
    [ ! -f "$srcdir/config.status" ] || skip "the source tree is configured"
    echo 'int x;' | $CC -mfpmath=387 -fsyntax-only -xc - || skip "the compiler has no -mfpmath=387"
    mkdir "$work/build" && cd "$work/build"
    exits 1 "$configure" CC="$CC" CFLAGS=-mfpmath=387
    printed 'results are exact'
}

check fast_math_does_not_reach_the_c_compiler
check fast_math_does_not_reach_the_linker
check fast_math_does_not_reach_nvcc
check configure_refuses_what_it_cannot_cancel
rm -rf tests/flags/host.*o tests/flags/device.*o tests/flags/.libs tests/flags/.deps
finish
