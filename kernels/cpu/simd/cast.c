/* One contiguous loop for each pair of dtypes.
 *
 *     dst[i] = cast(src[i])               as in 256 f32 to bf16 */
#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/simd/level.h"

#ifdef NDMI_LEVEL_AVX2
#include "kernels/cpu/simd/cast_avx2.h"
#endif

NDMI_INLINE void convert_element(int32_t from, int32_t to, char *dst, const char *src,
                                 bool saturate)
{
    int32_t from_part = ndmi_part(from), to_part = ndmi_part(to);
    int from_width = ndmi_width(from_part), to_width = ndmi_width(to_part);
    uint64_t real = convert_scalar(from_part, to_part, load_bits(src, from_width), saturate);
    uint64_t imaginary = 0;
    if (ndmi_is_complex(from))
        imaginary =
            convert_scalar(from_part, to_part, load_bits(src + from_width, from_width), saturate);
    store_bits(dst, to_width, to == NDM_BOOL ? real | imaginary : real);
    if (ndmi_is_complex(to))
        store_bits(dst + to_width, to_width, imaginary);
}

NDMI_INLINE void convert_all(int32_t from, int32_t to, char *restrict dst, const char *restrict src,
                             int64_t count, bool saturate)
{
    int64_t done = 0;
#ifdef NDMI_LEVEL_AVX2
    done = convert_vectors(from, to, dst, src, count, saturate);
#endif
    for (int64_t k = done; k < count; k++)
        convert_element(from, to, dst + k * ndmi_width(to), src + k * ndmi_width(from), saturate);
}

/* The list stands twice because a macro cannot expand inside itself. */
/* clang-format off */
#define EACH_SOURCE(X) \
    X(BOOL) X(I8) X(U8) X(I16) X(U16) X(I32) X(U32) X(I64) X(U64) \
    X(F8E4M3) X(F8E5M2) X(F16) X(BF16) X(F32) X(F64) X(C64) X(C128)
#define EACH_TARGET(X, S) \
    X(S, BOOL) X(S, I8) X(S, U8) X(S, I16) X(S, U16) X(S, I32) X(S, U32) X(S, I64) X(S, U64) \
    X(S, F8E4M3) X(S, F8E5M2) X(S, F16) X(S, BF16) X(S, F32) X(S, F64) X(S, C64) X(S, C128)
/* clang-format on */

#define DEFINE_LOOP(FROM, TO)                                                                   \
    static void cast_##FROM##_##TO(char *restrict dst, const char *restrict src, int64_t count, \
                                   bool saturate)                                               \
    {                                                                                           \
        convert_all(NDM_##FROM, NDM_##TO, dst, src, count, saturate);                           \
    }
#define DEFINE_LOOPS(FROM) EACH_TARGET(DEFINE_LOOP, FROM)
EACH_SOURCE(DEFINE_LOOPS)

#define LIST_LOOP(FROM, TO) [NDM_##FROM][NDM_##TO] = cast_##FROM##_##TO,
#define LIST_LOOPS(FROM) EACH_TARGET(LIST_LOOP, FROM)

ndmi_cast_loop *LEVEL(find_cast)(int32_t from, int32_t to)
{
    static ndmi_cast_loop *const loops[NDM_C128 + 1][NDM_C128 + 1] = {EACH_SOURCE(LIST_LOOPS)};
    return loops[from][to];
}
