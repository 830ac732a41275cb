/* Moves and casts along one line of evenly spaced elements. Steps are in bytes. */
#ifndef NDMI_CPU_LINE_H
#define NDMI_CPU_LINE_H

#include "src/dtype.h"

/* Elements that a kernel buffers at a time: few enough to stay in the first-level cache. */
enum { NDMI_CHUNK = 256 };

typedef struct ndmi_chunk {
    _Alignas(64) char bytes[NDMI_CHUNK * NDMI_MAX_WIDTH];
} ndmi_chunk;

typedef void ndmi_cast_loop(char *restrict dst, const char *restrict src, int64_t count,
                            bool saturate);

/* The loop that casts contiguous elements between two dtypes. */
ndmi_cast_loop *ndmi_find_cast_loop(int32_t from, int32_t to);

void ndmi_move_line(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                    int width);

void ndmi_cast_line(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                    ndmi_cast cast);

#endif
