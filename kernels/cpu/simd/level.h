/* What the files of this folder share. Each name gets the instruction set as a suffix. */
#ifndef NDMI_CPU_LEVEL_H
#define NDMI_CPU_LEVEL_H

#include "kernels/cpu/common/simd.h"

/* Set by the build, and not read from __AVX2__: a user's CFLAGS may define that in every level. */
#ifdef NDMI_LEVEL_AVX2
#include <immintrin.h>
#define LEVEL(name) ndmi_##name##_avx2
#define LEVEL_NAME "avx2"
#else
#define LEVEL(name) ndmi_##name##_portable
#define LEVEL_NAME "portable"
#endif

ndmi_cast_loop *LEVEL(find_cast)(int32_t from, int32_t to);
void LEVEL(move)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                 int width);
void LEVEL(shuffle)(char *out, const char *in, const ndmi_shuffle *shuffle);
void LEVEL(swizzle)(char *dst, const char *src, int64_t count, const ndmi_swizzle *swizzle);
ndmi_cpu_kernel LEVEL(copy_bands);
ndmi_cpu_kernel LEVEL(copy_tiles);
ndmi_cpu_kernel LEVEL(scale_tiles);
void LEVEL(resolve)(ndmi_coordinates *out, const char *index, int64_t step, int count,
                    const ndmi_index_rule *rule);
void LEVEL(move_indexed)(const ndmi_indexed_line *line);
int LEVEL(move_while_on_axis)(const ndmi_indexed_line *line, const ndmi_plain_index *index);
void LEVEL(add_runs)(const ndmi_runs *runs);
bool LEVEL(on_axis)(const char *index, int64_t step, int64_t count, const ndmi_index_rule *rule);
void LEVEL(reduce)(int32_t reduction, int32_t dtype, char *restrict sums,
                   const char *restrict terms, int64_t count);
void LEVEL(add_weighted)(int32_t dtype, char *restrict sums, const char *restrict terms,
                         const char *weight, int64_t count);
void LEVEL(settle)(int32_t dst_dtype, char *sums, int64_t count, bool saturate);

#endif
