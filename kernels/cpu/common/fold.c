#include "kernels/cpu/common/fold.h"

#include "kernels/cpu/common/convert.h"

ndmi_fold ndmi_make_fold(const ndmi_simd *simd, const ndmi_index_plan *plan, int elements)
{
    ndmi_cast cast = plan->cast;
    int32_t wide = ndmi_accumulator(cast.to);
    ndmi_fold fold = {.load = ndmi_make_mover(simd, (ndmi_cast){cast.to, wide, false}),
                      .term = ndmi_make_mover(simd, ndmi_term_cast(cast)),
                      .store = ndmi_make_mover(simd, (ndmi_cast){wide, cast.to, cast.saturate}),
                      .reduction = plan->reduction == NDM_MEAN ? NDM_SUM : plan->reduction,
                      .accumulator = wide,
                      .dst_dtype = cast.to,
                      .from_self = plan->reduction &&
                                   (!plan->fusion || plan->fusion->start == NDM_INCLUDE_SELF),
                      .averages = plan->reduction == NDM_MEAN};
    ndmi_multiply_cell(&fold.load, elements);
    ndmi_multiply_cell(&fold.term, elements);
    ndmi_multiply_cell(&fold.store, elements);
    return fold;
}

void ndmi_start_fold(const ndmi_fold *fold, char *totals, const char *dst, int64_t step,
                     int64_t cells)
{
    int64_t elements = cells * fold->load.elements;
    if (fold->from_self) {
        ndmi_move_cells(&fold->load, totals, fold->load.dst_width, dst, step, cells);
    } else {
        int width = ndmi_width(fold->accumulator);
        uint64_t identity[2] = {ndmi_identity(fold->reduction, fold->accumulator)};
        fold->load.simd->move(totals, width, (const char *)identity, 0, elements, width);
    }
    for (int64_t k = 0; fold->accumulator == NDM_BOOL && k < elements; k++)
        totals[k] = totals[k] != 0 ? 1 : 0; /* so that an equal update changes no bit */
}

void ndmi_average(const ndmi_fold *fold, char *totals, int64_t cells, int64_t updates)
{
    int64_t values = updates + fold->from_self, count = cells * fold->load.elements;
    for (int64_t k = 0; k < count; k++) {
        if (fold->accumulator == NDM_F32)
            store_bits(totals + 4 * k, 4,
                       bits_of_f32(f32_of((uint32_t)load_bits(totals + 4 * k, 4)) / (float)values));
        else
            store_bits(totals + 8 * k, 8,
                       bits_of_f64(f64_of(load_bits(totals + 8 * k, 8)) / (double)values));
    }
}

void ndmi_finish_fold(const ndmi_fold *fold, char *dst, int64_t step, char *totals, int64_t cells)
{
    if (ndmi_is_float(fold->accumulator))
        fold->store.simd->settle(fold->dst_dtype, totals, ndmi_fold_scalars(fold, cells),
                                 fold->store.saturate);
    ndmi_move_cells(&fold->store, dst, step, totals, fold->store.src_width, cells);
}
