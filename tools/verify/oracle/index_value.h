/* What the elements of an index mean. */
#ifndef CONFORMANCE_INDEX_VALUE_H
#define CONFORMANCE_INDEX_VALUE_H

#include "tools/verify/oracle/box.h"

#include <inttypes.h>
#include <stdio.h>

__extension__ typedef __int128 exact;

enum { PADDING = -1, BAD = -2 };

static inline exact index_value(const ndm_view *index, const int64_t *at)
{
    int bytes = bytes_of(index->dtype);
    exact value = read_bits(element_at(index, at, index->rank), bytes),
          range = (exact)1 << (8 * bytes);
    return facts_of(index->dtype)->class == CLASS_SIGNED && value >= range / 2 ? value - range
                                                                               : value;
}

static inline int64_t coordinate_among(exact n, exact value, const ndm_options *options)
{
    exact k = value - options->index_base;
    if (k >= 0 && k < n)
        return (int64_t)k;
    switch (options->index_mode) {
    case NDM_INDEX_SKIP: return PADDING;
    case NDM_INDEX_CLAMP: return n == 0 ? BAD : (int64_t)(k < 0 ? 0 : n - 1);
    case NDM_INDEX_WRAP: return n == 0 ? BAD : (int64_t)((k % n + n) % n);
    case NDM_INDEX_STRICT: return BAD;
    default: return options->index_base == 0 && k < 0 && k >= -n ? (int64_t)(k + n) : BAD;
    }
}

static inline void condemn(oracle_verdict *verdict, int64_t position, exact value)
{
    verdict->status = NDM_ERR_INDEX;
    verdict->bad_position = position;
    snprintf(verdict->bad_value, sizeof verdict->bad_value, "%s%" PRIu64, value < 0 ? "-" : "",
             (uint64_t)(value < 0 ? -value : value));
}

#endif
