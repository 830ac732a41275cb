/* ndm_index_dot as a plain loop. */
#include "tools/verify/oracle/index_value.h"

#include <string.h>

enum { PARTIALS = 32 };

/* at[0] and at[1] are points of a and of b, but for their last coordinate. */
static void dot_of_rows(const op_call *call, char *out, int64_t at[2][3])
{
    const ndm_view *a = &call->view[DOT_A];
    int32_t accumulator = a->dtype == NDM_F64 ? NDM_F64 : NDM_F32;
    char partial[PARTIALS][8] = {{0}}, factor[2][8];
    for (int64_t c = 0; c < a->shape[a->rank - 1]; c++) {
        for (int side = 0; side < 2; side++) {
            at[side][a->rank - 1] = c;
            oracle_cast(accumulator, factor[side], a->dtype,
                        element_at(&call->view[DOT_A + side], at[side], a->rank), false);
        }
        oracle_reduce(NDM_PROD, accumulator, factor[0], factor[1]);
        oracle_reduce(NDM_SUM, accumulator, partial[c % PARTIALS], factor[0]);
    }
    for (int apart = 1; apart < PARTIALS; apart *= 2)
        for (int k = 0; k < PARTIALS; k += 2 * apart)
            oracle_reduce(NDM_SUM, accumulator, partial[k], partial[k + apart]);
    oracle_store_total(call->view[DST].dtype, out, accumulator, partial[0],
                       (call->options.flags & NDM_SATURATE) != 0);
}

oracle_verdict oracle_dot(const op_call *call)
{
    const ndm_view *dst = &call->view[DST];
    oracle_verdict verdict = {NDM_OK};
    for (int64_t entry = 0; entry < dst->shape[0]; entry++) {
        int64_t row[2];
        for (int side = 0; side < 2; side++) {
            exact value = index_value(&call->view[DOT_A_INDEX + side], &entry);
            row[side] = coordinate_among(call->view[DOT_A + side].shape[0], value, &call->options);
            if (row[side] == BAD && verdict.status == NDM_OK)
                condemn(&verdict, entry, value);
        }
        for (int64_t head = 0; head < (dst->rank == 2 ? dst->shape[1] : 1); head++) {
            char *out = element_at(dst, (int64_t[]){entry, head}, dst->rank);
            if (row[0] >= 0 && row[1] >= 0)
                dot_of_rows(call, out, (int64_t[2][3]){{row[0], head}, {row[1], head}});
            else
                memset(out, 0, (size_t)bytes_of(dst->dtype));
        }
    }
    return verdict;
}
