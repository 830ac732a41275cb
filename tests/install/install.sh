#!/bin/sh
# Installs under a temporary DESTDIR, and uses the result as a user would.
. "${srcdir:-.}/tests/tap.sh"

root=$work/root
lib=$root$libdir
export LD_LIBRARY_PATH="$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

flags() { PKG_CONFIG_PATH=$lib/pkgconfig PKG_CONFIG_SYSROOT_DIR=$root pkg-config "$@" ndmove; }

make_install_works() {
    $MAKE install DESTDIR="$root"
    exits 0 "$root$bindir/ndmove" verify --cases 50
}

the_library_is_versioned_and_exports_only_its_api() {
    exits 0 readelf -d "$lib/libndmove.so"
    printed 'SONAME.*libndmove\.so\.0'
    if printed 'NEEDED.*libcuda'; then return 1; fi
    nm -D --defined-only "$lib/libndmove.so" | awk '{ print $3 }' | sort >"$work/exported"
    cat "$root$includedir"/ndmove/*.h | grep -oE '^[a-z].*\bndm_[a-z_]+\(' | grep -oE 'ndm_[a-z_]+\($' | tr -d '(' | sort >"$work/declared"
    [ -s "$work/declared" ]
    diff "$work/declared" "$work/exported"
}

a_c99_program_builds_by_pkg_config() {
    $CC $CFLAGS -std=c99 -pedantic -Wall -Wextra -Werror "$srcdir/examples/tour.c" $(flags --cflags --libs) -o "$work/tour"
    exits 0 "$work/tour"
}

the_headers_are_cxx11() {
    command -v "${CXX:-c++}" || skip "no C++ compiler"
    for header in "$root$includedir"/ndmove/*.h; do echo "#include <ndmove/${header##*/}>"; done >"$work/user.cc"
    echo 'int main() { return ndm_dtype_size(NDM_F32) != 4; }' >>"$work/user.cc"
    ${CXX:-c++} $CFLAGS -std=c++11 -pedantic -Wall -Wextra -Werror "$work/user.cc" $(flags --cflags --libs) -o "$work/user"
    "$work/user"
}

configure_names_what_is_missing() {
    configure=$(cd "$srcdir" && pwd)/configure
    [ ! -f "$srcdir/config.status" ] || skip "the source tree is configured"
    mkdir "$work/build" && cd "$work/build"
    exits 1 "$configure" -C --with-hwloc="$work/nothing"
    printed 'Install hwloc 2'
    exits 1 "$configure" -C --with-cuda="$work/nothing" --with-hwloc="$hwloc"
    printed 'Install the CUDA Toolkit'
}

check make_install_works
check the_library_is_versioned_and_exports_only_its_api
check a_c99_program_builds_by_pkg_config
check the_headers_are_cxx11
check configure_names_what_is_missing
finish
