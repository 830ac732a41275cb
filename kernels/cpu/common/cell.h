/* Copies one cell without calling memcpy, whose set-up would cost more than the copy. A loop over
 * cells is written once, and compiled for each class of width:
 *
 *     #define LOOP(width, unit) for (...) ndmi_copy_cell(dst, src, width, unit)
 *     NDMI_FOR_WIDTH(width, LOOP); */
#ifndef NDMI_CPU_CELL_H
#define NDMI_CPU_CELL_H

#include "src/core/dtype.h"

#include <string.h>

enum { NDMI_WIDEST_UNIT = 32 };

NDMI_INLINE void ndmi_copy_unit(char *restrict dst, const char *restrict src, int unit)
{
#ifdef __AVX__ /* GCC would move it in halves */
    typedef char widest __attribute__((vector_size(NDMI_WIDEST_UNIT), aligned(1), may_alias));
    if (unit == NDMI_WIDEST_UNIT) {
        *(widest *)dst = *(const widest *)src;
        return;
    }
#endif
    memcpy(dst, src, (size_t)unit);
}

/* In moves of `unit` bytes, of which the last two may overlap. */
NDMI_INLINE void ndmi_copy_cell(char *restrict dst, const char *restrict src, int width, int unit)
{
    int64_t at = 0;
    for (; unit == NDMI_WIDEST_UNIT && width - at > (int64_t)2 * unit; at += (int64_t)2 * unit) {
        ndmi_copy_unit(dst + at, src + at, unit);
        ndmi_copy_unit(dst + at + unit, src + at + unit, unit);
        __asm__(""); /* or the compiler turns the loop back into a call */
    }
    if (unit < NDMI_WIDEST_UNIT || width - at > unit)
        ndmi_copy_unit(dst + at, src + at, unit);
    if (!__builtin_constant_p(width) || width != unit)
        ndmi_copy_unit(dst + width - unit, src + width - unit, unit);
}

#define NDMI_FOR_WIDTH(width, LOOP)          \
    do {                                     \
        if ((width) == 1)                    \
            LOOP(1, 1);                      \
        else if ((width) == 2)               \
            LOOP(2, 2);                      \
        else if ((width) == 4)               \
            LOOP(4, 4);                      \
        else if ((width) == 8)               \
            LOOP(8, 8);                      \
        else if ((width) == 16)              \
            LOOP(16, 16);                    \
        else if ((width) == 3)               \
            LOOP(3, 2);                      \
        else if ((width) < 8)                \
            LOOP(width, 4);                  \
        else if ((width) < 16)               \
            LOOP(width, 8);                  \
        else if ((width) < NDMI_WIDEST_UNIT) \
            LOOP(width, 16);                 \
        else                                 \
            LOOP(width, NDMI_WIDEST_UNIT);   \
    } while (0)

#endif
