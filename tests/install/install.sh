#!/bin/sh
# Installs under a temporary DESTDIR, and uses the result as a user would.
. "${srcdir:-.}/tests/tap.sh"

root=$work/root
lib=$root$libdir
users_library_path=$LD_LIBRARY_PATH
export LD_LIBRARY_PATH="$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

export PKG_CONFIG_PATH="$lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"

staged_pkg_config() { PKG_CONFIG_SYSROOT_DIR=$root pkg-config "$@"; }
flags() { staged_pkg_config "$@" ndmove; }

make_install_works() {
    $MAKE install DESTDIR="$root"
    exits 0 "$root$bindir/ndmove" verify --cases 50
}

the_library_is_versioned_and_exports_only_its_api() {
    exits 0 readelf -d "$lib/libndmove.so"
    printed 'SONAME.*libndmove\.so\.0'
    if printed 'NEEDED.*lib(cuda|mpi|gfortran|flang)'; then return 1; fi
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
    [ -n "$FC" ] || skip "no Fortran module"
    cd "$work"
    $FC "$root$docdir/examples/fortran/assembly.f90" $(staged_pkg_config --cflags --libs ndmove-fortran) -o assembly
    exits 0 ./assembly
    printed 'backend, the sums have the bits of the loop'
}

# As docs/fortran.md tells users of other compilers to.
the_fortran_module_builds_from_its_installed_source() {
    [ -n "$FC" ] || skip "no Fortran module"
    source=$root$(pkg-config --variable=fortran_source ndmove)
    mkdir "$work/own" && cd "$work/own"
    $CC -DNDM_FORTRAN_BINDING_H="\"$FORTRAN_BINDING_H\"" -c "$source/descriptor.c"
    $FC -c "$source/ndmove.f90"
    $FC "$root$docdir/examples/fortran/assembly.f90" ndmove.o descriptor.o $(flags --libs) -o assembly
    exits 0 ./assembly
    printed 'backend, the sums have the bits of the loop'
}

# cmake_project NAME CMAKE-OPTION...: builds tests/install/NAME, whose sources are the installed examples.
cmake_project() {
    command -v cmake || skip "no CMake"
    name=$1
    shift
    cmake -S "$srcdir/tests/install/$name" -B "$work/$name" -DCMAKE_PREFIX_PATH="$lib/cmake" \
        -DEXAMPLES="$root$docdir/examples" "$@"
    MAKEFLAGS= cmake --build "$work/$name"
    LD_LIBRARY_PATH=$users_library_path
}

a_fortran_program_builds_by_cmake() {
    [ -n "$FC" ] || skip "no Fortran module"
    cmake_project fortran
    exits 0 "$work/fortran/assembly"
    printed 'backend, the sums have the bits of the loop'
}

# Without --enable-static, the shared library's objects make the archive, which saves a second build.
install_the_archive() {
    [ -f "$lib/libndmove.a" ] || ./libtool --mode=link --tag=CC $CC $library_objects -o "$lib/libndmove.a"
}

# hwloc's archive needs libraries that only its own pkg-config file names. Those of hwloc and CUDA
# are not under DESTDIR.
a_program_links_ndmove_and_hwloc_statically_by_pkg_config() {
    [ -f "$(pkg-config --variable=libdir hwloc)/libhwloc.a" ] && [ "$hwloc" = yes ] || skip "no static hwloc of the system's"
    echo 'int main(void) { return 0; }' | $CC -xc - $(pkg-config --static --libs hwloc) -o "$work/empty" ||
        skip "hwloc's own libraries are missing, such as libudev-dev"
    install_the_archive
    libraries=$(flags --static --libs | sed -E 's/-l(ndmove|hwloc)\b/-l:lib\1.a/g')
    $CC $CFLAGS "$srcdir/examples/tour.c" $(flags --cflags) $libraries $(pkg-config --static --libs-only-L ndmove) -o "$work/tour"
    exits 0 "$work/tour"
    exits 0 readelf -d "$work/tour"
    if printed 'NEEDED.*lib(ndmove|hwloc)'; then return 1; fi
}

a_program_links_ndmove_statically_by_cmake() {
    install_the_archive
    cmake_project static
    exits 0 "$work/static/tour"
    exits 0 readelf -d "$work/static/tour"
    if printed 'NEEDED.*libndmove'; then return 1; fi
}

the_manual_is_installed() {
    diff -r -x Makefile.inc -x '.*' "$srcdir/docs" "$root$docdir/docs"
    cmp "$srcdir/README.md" "$root$docdir/README.md"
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
    exits 1 "$configure" --without-cuda --with-hwloc="$hwloc" --with-fortran FC=false FORTRAN_BINDING_H=
    printed 'Install gfortran'
}

check_and_fortran_may_be_missing() {
    configure=$(cd "$srcdir" && pwd)/configure
    [ ! -f "$srcdir/config.status" ] || skip "the source tree is configured"
    mkdir -p "$work/bare/pkgconfig" && cd "$work/bare"
    printf 'Name: check\nDescription: too old\nVersion: 0.1\n' >pkgconfig/check.pc
    exits 0 "$configure" --without-cuda --without-mpi --with-hwloc="$hwloc" FC=false FORTRAN_BINDING_H= \
        PKG_CONFIG_PATH="$PWD/pkgconfig:$PKG_CONFIG_PATH"
    printed 'Fortran +source only'
    exits 2 env MAKEFLAGS= $MAKE missing-check
    printed 'The tests need Check'
    if printed warning; then return 1; fi
}

check make_install_works
check the_library_is_versioned_and_exports_only_its_api
check a_c99_program_builds_by_pkg_config
check a_cxx11_program_builds_by_pkg_config
check the_readme_program_is_short_and_runs
check a_fortran_program_builds_by_pkg_config
check the_fortran_module_builds_from_its_installed_source
check a_fortran_program_builds_by_cmake
check c_and_cxx_programs_build_by_cmake
check a_program_links_ndmove_and_hwloc_statically_by_pkg_config
check a_program_links_ndmove_statically_by_cmake
check the_manual_is_installed
check cmake_refuses_a_release_that_is_too_old
check the_man_page_is_true_to_the_help
check configure_names_what_is_missing
check check_and_fortran_may_be_missing
finish
