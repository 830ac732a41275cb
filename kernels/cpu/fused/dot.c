#include "kernels/cpu/fused/dot.h"

#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/common/prefetch.h"

/* A chunk holds so many elements of either accumulator: a whole number of rounds of the partials.
 */
enum { STRETCH = NDMI_CHUNK_BYTES / sizeof(double), ENTRIES_AHEAD = 4 };

/* A stretch of a row, contiguous and in the accumulator's dtype. */
static const char *widened(const ndmi_mover *widen, ndmi_chunk *chunk, const char *row,
                           int64_t step, int64_t count)
{
    if (!widen->cast && step == widen->dst_width)
        return row;
    ndmi_move_cells(widen, chunk->bytes, widen->dst_width, row, step, count);
    return chunk->bytes;
}

/* T is a type. NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_DOT(name, T)                                                                \
    static inline T name##_product(const char *a, const char *b, int64_t c)                \
    {                                                                                      \
        T x, y;                                                                            \
        memcpy(&x, a + c * (int64_t)sizeof x, sizeof x);                                   \
        memcpy(&y, b + c * (int64_t)sizeof y, sizeof y);                                   \
        return x * y;                                                                      \
    }                                                                                      \
                                                                                           \
    static void name(char *total, const ndmi_dot_plan *plan, const ndmi_mover *widen,      \
                     const char *const rows[2])                                            \
    {                                                                                      \
        T partial[NDMI_DOT_PARTIALS] = {0};                                                \
        ndmi_chunk chunks[2];                                                              \
        for (int64_t first = 0; first < plan->length; first += STRETCH) {                  \
            int64_t count = ndmi_min(STRETCH, plan->length - first), c = 0;                \
            const char *line[2];                                                           \
            for (int k = 0; k < 2; k++)                                                    \
                line[k] = widened(widen, &chunks[k], rows[k] + first * plan->side[k].step, \
                                  plan->side[k].step, count);                              \
            for (; c + NDMI_DOT_PARTIALS <= count; c += NDMI_DOT_PARTIALS)                 \
                for (int k = 0; k < NDMI_DOT_PARTIALS; k++)                                \
                    partial[k] += name##_product(line[0], line[1], c + k);                 \
            for (int k = 0; c + k < count; k++)                                            \
                partial[k] += name##_product(line[0], line[1], c + k);                     \
        }                                                                                  \
        for (int64_t left = NDMI_DOT_PARTIALS / 2; left > 0; left /= 2)                    \
            for (int64_t k = 0; k < left; k++)                                             \
                partial[k] = partial[2 * k] + partial[2 * k + 1];                          \
        memcpy(total, partial, sizeof *partial);                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_DOT(dot_f32, float)
DEFINE_DOT(dot_f64, double)

static void prefetch_rows(const ndmi_dot_plan *plan, int64_t entry)
{
    int64_t bytes =
        ndmi_product(ndmi_product(plan->heads, plan->length), ndmi_width(plan->cast.from));
    for (const ndmi_dot_side *side = plan->side; side < plan->side + 2; side++) {
        int64_t row = ndmi_dot_row(side, entry);
        if (row >= 0 && bytes > 0)
            ndmi_prefetch_bytes(side->rows + row * side->row_stride,
                                ndmi_min(bytes, NDMI_BYTES_IN_FLIGHT / ENTRIES_AHEAD));
    }
}

void ndmi_cpu_dot_rows(void *argument, ndmi_share share)
{
    ndmi_cpu_dot_params *params = argument;
    const ndmi_dot_plan *plan = params->plan;
    const ndmi_dot_side *a = &plan->side[0], *b = &plan->side[1];
    ndmi_cast cast = plan->cast;
    int32_t wide = ndmi_accumulator(cast.to);
    ndmi_mover widen = ndmi_make_mover(params->simd, (ndmi_cast){cast.from, wide, false}),
               store = ndmi_make_mover(params->simd, (ndmi_cast){wide, cast.to, cast.saturate});
    for (int64_t entry = share.begin; entry < share.end; entry++) {
        int64_t a_row = ndmi_dot_row(a, entry), b_row = ndmi_dot_row(b, entry);
        if (a_row == NDMI_BAD || b_row == NDMI_BAD)
            ndmi_lower_first_bad(&params->first_bad, entry);
        if (entry + ENTRIES_AHEAD < share.end)
            prefetch_rows(plan, entry + ENTRIES_AHEAD);
        for (int64_t head = 0; plan->dst && head < plan->heads; head++) {
            _Alignas(double) char total[sizeof(double)] = {0};
            if (a_row >= 0 && b_row >= 0 && plan->length > 0) {
                const char *rows[2] = {a->rows + a_row * a->row_stride + head * a->head_stride,
                                       b->rows + b_row * b->row_stride + head * b->head_stride};
                (wide == NDM_F32 ? dot_f32 : dot_f64)(total, plan, &widen, rows);
                params->simd->settle(cast.to, total, 1, cast.saturate);
            }
            ndmi_move_cells(&store,
                            plan->dst + entry * plan->entry_stride + head * plan->head_stride, 0,
                            total, 0, 1);
        }
    }
}
