#!/bin/sh
# Installs under a temporary DESTDIR, and uses the result as a user would.
. "${srcdir:-.}/tests/tap.sh"

root=$work/root
lib=$root$libdir
users_library_path=$LD_LIBRARY_PATH
export LD_LIBRARY_PATH="$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

flags() { PKG_CONFIG_PATH=$lib/pkgconfig PKG_CONFIG_SYSROOT_DIR=$root pkg-config "$@" ndmove; }

make_install_works() {
    $MAKE install DESTDIR="$root"
    exits 0 "$root$bindir/ndmove" verify --cases 50
}

the_library_is_versioned_and_exports_only_its_api() {
    exits 0 readelf -d "$lib/libndmove.so"
    printed 'SONAME.*libndmove\.so\.0'
    if printed 'NEEDED.*lib(cuda|mpi)'; then return 1; fi
    nm -D --defined-only "$lib/libndmove.so" | awk '{ print $3 }' | sort >"$work/exported"
    cat "$root$includedir"/ndmove/*.h | grep -oE '^[a-z].*\bndm_[a-z_]+\(' | grep -oE 'ndm_[a-z_]+\($' | tr -d '(' | sort >"$work/declared"
    [ -s "$work/declared" ]
    diff "$work/declared" "$work/exported"
}

a_c99_program_builds_by_pkg_config() {
    $CC $CFLAGS -std=c99 -pedantic -Wall -Wextra -Werror "$srcdir/examples/tour.c" $(flags --cflags --libs) -o "$work/tour"
    exits 0 "$work/tour"
}

a_cxx11_program_builds_by_pkg_config() {
    command -v "${CXX:-c++}" || skip "no C++ compiler"
    ${CXX:-c++} $CFLAGS -std=c++11 -pedantic -Wall -Wextra -Werror "$srcdir/tests/install/client.cc" \
        $(flags --cflags --libs) -o "$work/client"
    exits 0 "$work/client"
}

the_readme_program_is_short_and_runs() {
    sed -n '/^```c$/,/^```$/p' "$srcdir/README.md" | sed '1d; /^```$/,$d' >"$work/readme.c"
    [ "$(wc -l <"$work/readme.c")" -le 15 ]
    $CC $CFLAGS -std=c99 -pedantic -Wall -Wextra -Werror "$work/readme.c" $(flags --cflags --libs) -o "$work/readme"
    exits 0 "$work/readme"
    printed '^3 6$'
}

a_fortran_program_builds_by_pkg_config() {
    command -v "${FC:-gfortran}" || skip "no Fortran compiler"
    cp "$srcdir/examples/fortran/section.f90" "$work" && cd "$work"
    ${FC:-gfortran} section.f90 $(flags --libs) -o section
    exits 0 ./section
    printed 'agrees with Fortran'
}

# cmake_client FOLDER VERSION: configures a project outside the source tree.
cmake_client() {
    command -v cmake && command -v "${CXX:-c++}" || skip "no CMake, or no C++ compiler"
    mkdir "$work/$1"
    cp "$srcdir/tests/install/CMakeLists.txt" "$srcdir/tests/install/client.cc" "$srcdir/examples/tour.c" "$work/$1"
    CXXFLAGS=$CFLAGS cmake -S "$work/$1" -B "$work/$1/build" -DCMAKE_PREFIX_PATH="$lib/cmake" -DWANTED="$2" >"$work/out" 2>&1
}

# The package lies under DESTDIR, not where it was configured to be, and CMake sets the run path.
c_and_cxx_programs_build_by_cmake() {
    cmake_client accepted 0.1 || { cat "$work/out"; return 1; }
    grep -F "ndmove_DIR:PATH=$lib/" "$work/accepted/build/CMakeCache.txt"
    MAKEFLAGS= cmake --build "$work/accepted/build"
    LD_LIBRARY_PATH=$users_library_path
    exits 0 "$work/accepted/build/tour"
    exits 0 "$work/accepted/build/client"
}

cmake_refuses_a_release_that_is_too_old() {
    if cmake_client refused 0.999; then return 1; fi
    printed 'requested version "0.999"'
}

options_in() { grep -oE -e '--[a-z]+' "$@" | sort -u; }

the_man_page_is_true_to_the_help() {
    sed 's/\\-/-/g' "$root$mandir/man1/ndmove.1" >"$work/man"
    "$root$bindir/ndmove" --help >"$work/help"
    options_in "$work/help" >"$work/options"
    options_in "$work/man" | diff "$work/options" -
    "$root$bindir/ndmove" bench --list | awk '{ print $1 }' | sort -u >"$work/groups"
    [ -s "$work/groups" ]
    for word in $(cat "$work/groups") $(sed -n 's/^  \([a-z][a-z]*\) .*/\1/p' "$work/help"); do
        grep -w "^\.B.* $word" "$work/man"
    done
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
check a_cxx11_program_builds_by_pkg_config
check the_readme_program_is_short_and_runs
check a_fortran_program_builds_by_pkg_config
check c_and_cxx_programs_build_by_cmake
check cmake_refuses_a_release_that_is_too_old
check the_man_page_is_true_to_the_help
check configure_names_what_is_missing
finish
