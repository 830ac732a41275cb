#!/bin/sh
# Holds the headers and the library to record.def, and shows that each kind of break is caught.
. "${srcdir:-.}/tests/tap.sh"

# A fresh copy of the headers and the record, with a sed script applied to the headers.
copy_with() {
    mkdir -p "$work/ndmove"
    cat "$srcdir/abi/check.c" >"$work/check.c"
    cat "$srcdir/abi/record.def" >"$work/record.def"
    for header in ndmove.h dlpack.h; do sed "$1" "$srcdir/include/ndmove/$header" >"$work/ndmove/$header"; done
}

build_check() {
    ./libtool --quiet --tag=CC --mode=link $CC $CFLAGS -std=c11 -fopenmp -I"$work" "$work/check.c" libndmove.la -o "$work/check"
}

# caught SED-SCRIPT MESSAGE
caught() {
    copy_with "$1"
    exits 1 build_check
    printed "error.*$2"
}

the_recorded_abi_holds() {
    copy_with ''
    build_check
}

changed_values_are_caught() {
    caught 's/NDM_BF16 = 13/NDM_BF16 = 18/' 'the value of NDM_BF16'
    caught 's/define NDM_OPEN_END .*/define NDM_OPEN_END INT64_MAX/' 'the value of NDM_OPEN_END'
}

changed_layouts_are_caught() {
    caught 's/int32_t index_mode;/int32_t index_base;/; t; s/int32_t index_base;/int32_t index_mode;/' \
        'the place of ndm_options.index_mode'
    caught 's/reserved\[14\]/reserved[15]/' 'the size of ndm_options'
    caught 's/int32_t rank;/float rank;/' 'the type of ndm_view.rank'
}

changed_prototypes_are_caught() {
    caught 's/^int32_t ndm_tensor_is_idle/int64_t ndm_tensor_is_idle/' 'the prototype of ndm_tensor_is_idle'
    caught 's/typedef int32_t ndm_status/typedef int64_t ndm_status/' 'the type ndm_status'
    caught '/^ndm_status ndm_trim/d' ndm_trim
}

additions_pass() {
    copy_with 's/NDM_C128 = 17/&, NDM_NEW = 99/; 0,/int32_t reserved0;/s//int32_t novelty;/; s/^void ndm_close.*/&\nvoid ndm_new(void);/'
    [ "$(grep -cE 'NDM_NEW|novelty|ndm_new' "$work/ndmove/ndmove.h")" = 3 ]
    build_check
}

a_symbol_missing_from_the_library_is_caught() {
    copy_with 's/^void ndm_close.*/&\nvoid ndm_lost(void);/'
    "$srcdir/abi/describe" "$work" >"$work/record.def"
    exits 1 build_check
    printed 'undefined.*ndm_lost'
}

check the_recorded_abi_holds
check changed_values_are_caught
check changed_layouts_are_caught
check changed_prototypes_are_caught
check additions_pass
check a_symbol_missing_from_the_library_is_caught
finish
