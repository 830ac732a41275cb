/* Copies one cell without calling memcpy, whose set-up would cost more than the copy. A loop over
 * cells is written once, and compiled for each class of width:
 *
 *     #define LOOP(width, unit) for (...) ndmi_copy_cell(dst, src, width, unit)
 *     NDMI_FOR_WIDTH(width, LOOP); */
#ifndef NDMI_CPU_CELL_H
#define NDMI_CPU_CELL_H

#include "src/dtype.h"

#include <string.h>

enum { NDMI_WIDEST_UNIT = 32 };

/* In moves of `unit` bytes, of which the last two may overlap. */
NDMI_INLINE void ndmi_copy_cell(char *restrict dst, const char *restrict src, int width, int unit)
{
    memcpy(dst, src, (size_t)unit);
    for (int at = unit; unit == NDMI_WIDEST_UNIT && at < width - unit; at += unit) {
        memcpy(dst + at, src + at, (size_t)unit);
        __asm__(""); /* or the compiler turns the loop back into a call */
    }
    if (!__builtin_constant_p(width) || width != unit)
        memcpy(dst + width - unit, src + width - unit, (size_t)unit);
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
