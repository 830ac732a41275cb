#!/bin/sh
# Builds a client against real DLPack headers: the system's, and the one under $NDM_DLPACK_INCLUDE.
. "${srcdir:-.}/tests/tap.sh"

client_works() {
    for compiler in "$CC -std=c11" "${CXX:-c++} -std=c++11 -x c++"; do
        for first in dlpack/dlpack.h ndmove/dlpack.h; do
            $compiler $CFLAGS -Wall -Wextra -Werror "$@" -I"$srcdir" -I"$srcdir/include" -include $first \
                "$srcdir/tests/dlpack/client.c" -L.libs -lndmove -o "$work/client"
            LD_LIBRARY_PATH=.libs "$work/client"
        done
    done
}

the_system_header() {
    echo '#include <dlpack/dlpack.h>' | $CC -E - >/dev/null || skip "no dlpack/dlpack.h"
    client_works
}

another_header() {
    [ -n "$NDM_DLPACK_INCLUDE" ] || skip "NDM_DLPACK_INCLUDE is not set"
    [ -f "$NDM_DLPACK_INCLUDE/dlpack/dlpack.h" ]
    client_works -I"$NDM_DLPACK_INCLUDE"
}

check the_system_header
check another_header
finish
