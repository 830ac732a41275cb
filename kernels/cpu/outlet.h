/* Writes past the caches. Such stores are fast only for whole cache lines, so an outlet collects
 * bytes that follow each other, and leaves just the ends of a run to ordinary stores. */
#ifndef NDMI_CPU_OUTLET_H
#define NDMI_CPU_OUTLET_H

#include "kernels/cpu/simd/simd.h"

#include <string.h>

/* The most that one opening takes. Reads and writes that alternate at this pace overlap fully. */
enum { NDMI_PIECE_BYTES = 1024 };

/* bytes[begin .. end-1] are held back, and belong just before `next`. Between openings, they lie
 * within one cache line. */
typedef struct ndmi_outlet {
    _Alignas(NDMI_CACHE_LINE) char bytes[NDMI_PIECE_BYTES + 2 * NDMI_CACHE_LINE];
    const ndmi_simd *simd;
    char *next;
    int64_t begin, end;
} ndmi_outlet;

static inline void ndmi_outlet_start(ndmi_outlet *outlet, const ndmi_simd *simd)
{
    outlet->simd = simd;
    outlet->next = outlet->bytes; /* which is no destination */
    outlet->begin = outlet->end = 0;
}

static inline void ndmi_outlet_flush(ndmi_outlet *outlet)
{
    int64_t held = outlet->end - outlet->begin;
    if (held > 0)
        memcpy(outlet->next - held, outlet->bytes + outlet->begin, (size_t)held);
    outlet->begin = outlet->end;
}

/* Where to put the bytes that are meant for `dst`. */
static inline char *ndmi_outlet_open(ndmi_outlet *outlet, char *dst)
{
    if (dst != outlet->next) {
        ndmi_outlet_flush(outlet);
        outlet->next = dst;
        outlet->begin = outlet->end = (int64_t)((uintptr_t)dst % NDMI_CACHE_LINE);
    }
    return outlet->bytes + outlet->end;
}

/* Takes the bytes put there. */
static inline void ndmi_outlet_close(ndmi_outlet *outlet, int64_t bytes)
{
    outlet->next += bytes;
    outlet->end += bytes;
    int64_t whole = outlet->end & -NDMI_CACHE_LINE;
    if (whole == 0)
        return;
    outlet->simd->stream(outlet->next - (outlet->end - outlet->begin), 0,
                         outlet->bytes + outlet->begin, 0, 1, (int)(whole - outlet->begin));
    outlet->begin = 0;
    outlet->end -= whole;
    if (outlet->end > 0)
        memcpy(outlet->bytes, outlet->bytes + whole, NDMI_CACHE_LINE);
}

static inline void ndmi_outlet_finish(ndmi_outlet *outlet)
{
    ndmi_outlet_flush(outlet);
    outlet->simd->fence();
}

#endif
