/* Writes past the caches. Such stores are fast only for whole cache lines, so a non-temporal writer
 * collects bytes that follow each other, and leaves just the ends of a run to ordinary stores. */
#ifndef NDMI_CPU_NONTEMPORAL_H
#define NDMI_CPU_NONTEMPORAL_H

#include "kernels/cpu/common/simd.h"

#include <string.h>

/* The most that one opening takes. Reads and writes that alternate at this pace overlap fully. */
enum { NDMI_PIECE_BYTES = 1024 };

/* bytes[begin .. end-1] are held back, and belong just before `next`. Between openings, they lie
 * within one cache line. */
typedef struct ndmi_nt_writer {
    _Alignas(NDMI_CACHE_LINE) char bytes[NDMI_PIECE_BYTES + 2 * NDMI_CACHE_LINE];
    const ndmi_simd *simd;
    char *next;
    int64_t begin, end;
} ndmi_nt_writer;

static inline void ndmi_nt_writer_start(ndmi_nt_writer *writer, const ndmi_simd *simd)
{
    writer->simd = simd;
    writer->next = writer->bytes; /* which is no destination */
    writer->begin = writer->end = 0;
}

static inline void ndmi_nt_writer_flush(ndmi_nt_writer *writer)
{
    int64_t held = writer->end - writer->begin;
    if (held > 0)
        memcpy(writer->next - held, writer->bytes + writer->begin, (size_t)held);
    writer->begin = writer->end;
}

/* Where to put the bytes that are meant for `dst`. */
static inline char *ndmi_nt_writer_open(ndmi_nt_writer *writer, char *dst)
{
    if (dst != writer->next) {
        ndmi_nt_writer_flush(writer);
        writer->next = dst;
        writer->begin = writer->end = (int64_t)((uintptr_t)dst % NDMI_CACHE_LINE);
    }
    return writer->bytes + writer->end;
}

/* Takes the bytes put there. */
static inline void ndmi_nt_writer_close(ndmi_nt_writer *writer, int64_t bytes)
{
    writer->next += bytes;
    writer->end += bytes;
    int64_t whole = writer->end & -NDMI_CACHE_LINE;
    if (whole == 0)
        return;
    writer->simd->stream(writer->next - (writer->end - writer->begin), 0,
                         writer->bytes + writer->begin, 0, 1, (int)(whole - writer->begin));
    writer->begin = 0;
    writer->end -= whole;
    if (writer->end > 0)
        memcpy(writer->bytes, writer->bytes + whole, NDMI_CACHE_LINE);
}

static inline void ndmi_nt_writer_finish(ndmi_nt_writer *writer)
{
    ndmi_nt_writer_flush(writer);
    writer->simd->fence();
}

#endif
