#!/bin/sh
# The module against the header, and programs that must stop or must not compile.
. "${srcdir:-.}/tests/tap.sh"

header=$srcdir/include/ndmove/ndmove.h
source=$srcdir/bindings/fortran

# ndm_size counts a view's elements itself, and c_ptr knows no const.
every_function_is_bound_and_called() {
    grep -oE '^[a-z].*\bndm_[a-z_]+\(' "$header" | grep -oE 'ndm_[a-z_]+\($' | tr -d '(' |
        grep -vE 'view_count|_const$' | sort >"$work/declared"
    [ -s "$work/declared" ]
    grep -oE '"ndm_[a-z_]+"' "$source/c_interfaces.inc" | tr -d '"' | sort | diff "$work/declared" -
    for name in $(sed 's/^ndm_//' "$work/declared"); do
        grep -q --exclude=c_interfaces.inc "\bc_$name(" "$source"/*.inc
    done
}

the_constants_are_the_headers() {
    grep -oE 'NDM_[A-Z0-9_]+ = -?[0-9]+' "$source/constants.inc" | sort >"$work/fortran"
    sed 's/^#define \(NDM_MAX_[A-Z]*\) /\1 = /' "$header" | grep -oE 'NDM_[A-Z0-9_]+ = -?[0-9]+' |
        grep -vE 'READ_ONLY|COLUMN_MAJOR|MAX_THREADS' | sort | diff - "$work/fortran"
}

# compile STATEMENT...
compile() {
    [ -n "$FC" ] || skip "no Fortran module"
    printf '%s\n' 'use ndmove' 'type(ndm_context) :: ctx' 'real :: a(3) = 1' 'complex :: z(3) = (1, 2)' \
        'integer :: picks(2) = [3, 1]' 'call ndm_open(ctx, "cpu")' "$@" end >"$work/case.f90"
    $FC -Ifortran -c "$work/case.f90" -o "$work/case.o"
}

link() {
    ./libtool --quiet --tag=CC --mode=link $FC "$work/case.o" fortran/libndmove_fortran.a libndmove.la -o "$work/case"
}

an_output_that_would_be_a_copy_does_not_compile() {
    compile 'call ndm_copy(ctx, a(1:3:2), a(picks))' 'call ndm_move(ctx, a, a, arg=picks)'
    for output in 'a(picks)' '(a)' 'a + 1' 'cshift(a, 1)'; do
        if compile "call ndm_fill(ctx, $output, 7)"; then return 1; fi
    done
    for call in 'ndm_move(ctx, a, a, arg=picks([1, 2]))' 'ndm_group(ctx, picks([1, 2]), picks, 1)' \
        'ndm_nonzero(ctx, picks([1, 2]), picks(1), a)' 'ndm_quantize(ctx, picks, a(picks), a)'; do
        if compile "call $call"; then return 1; fi
    done
}

# gfortran 12 crashes on it.
an_imaginary_part_is_right_or_does_not_compile() {
    compile 'call ndm_fill(ctx, z%re, 7)'
    compile 'call ndm_fill(ctx, z%im, 7)' 'if (any(z /= (1, 7))) error stop' 2>"$work/out" || {
        printed 'internal compiler error'
        return
    }
    link
    exits 0 "$work/case"
}

without_stat_a_failure_stops_the_program() {
    compile 'call ndm_index_add(ctx, a, 1, [4])' 'print *, "went on"'
    link
    exits 1 "$work/case"
    printed 'ndm_index_add: index has value 4 at position 1'
    if printed 'went on'; then return 1; fi
}

check every_function_is_bound_and_called
check the_constants_are_the_headers
check an_output_that_would_be_a_copy_does_not_compile
check an_imaginary_part_is_right_or_does_not_compile
check without_stat_a_failure_stops_the_program
finish
