/* What comparisons and digests add up, for host and device code alike. Their totals are sums and
 * maxima of integers, so the work may be done in any order. */
#ifndef NDMI_INSPECTION_H
#define NDMI_INSPECTION_H

#include "src/core/layout.h"
#include "src/core/xxh64.h"

/* A digest adds up XXH64(leaf k, seed k) over the leaves of the elements' bytes. Users store
 * digests, so this can never change. */
enum { NDMI_LEAF_BYTES = 256 };

/* All start at zero. */
typedef struct ndmi_findings {
    uint64_t sum;       /* of the leaves' hashes; or the count of elements that differ */
    uint64_t not_first; /* the complement of the first one's row-major position */
    uint64_t max_ulps;
} ndmi_findings;

/* An element as `parts` numbers, each a sign bit and a magnitude. A signed integer is made unsigned
 * by flipping `flip`. Magnitudes above `largest` are NaNs, or with `clamps` count as that. */
typedef struct ndmi_number_format {
    int32_t width, parts, part_bits;
    bool clamps;
    uint64_t mask, sign, flip, largest;
} ndmi_number_format;

/* A digest has only `a`, and its layout is over bytes in row-major order. A comparison's layout is
 * in a's order, with a as NDMI_DST, b as NDMI_SRC, and NDMI_POSITION. Neither is empty. */
typedef struct ndmi_inspection_plan {
    const char *a, *b;
    ndmi_findings *findings;   /* in the worker's memory */
    ndmi_number_format format; /* its width is that of what the layout counts */
    ndmi_layout layout;
} ndmi_inspection_plan;

NDMI_INLINE uint64_t ndmi_larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

NDMI_INLINE uint64_t ndmi_distance(const ndmi_number_format *format, uint64_t a, uint64_t b)
{
    uint64_t magnitudes = format->mask & ~format->sign;
    uint64_t x = (a ^ format->flip) & magnitudes, y = (b ^ format->flip) & magnitudes;
    if (x > format->largest || y > format->largest)
        return format->clamps                               ? !x || !y
               : x > format->largest && y > format->largest ? 0
                                                            : UINT64_MAX;
    return (a ^ b) & format->sign ? x + y : x > y ? x - y : y - x;
}

/* For an element whose bits differ. The high words count only for c128. */
NDMI_INLINE void ndmi_note_difference(ndmi_findings *found, const ndmi_number_format *format,
                                      int64_t position, uint64_t a, uint64_t b, uint64_t a_high,
                                      uint64_t b_high)
{
    found->sum++;
    found->not_first = ndmi_larger(found->not_first, ~(uint64_t)position);
    found->max_ulps = ndmi_larger(found->max_ulps, ndmi_distance(format, a, b));
    if (format->parts == 1)
        return;
    if (format->part_bits < 64) {
        a_high = a >> format->part_bits;
        b_high = b >> format->part_bits;
    }
    found->max_ulps = ndmi_larger(found->max_ulps, ndmi_distance(format, a_high, b_high));
}

#endif
