/* Reductions that round or saturate once, at the end. They run in place in totals of a wider dtype,
 * or in the destination if it is wide enough itself. */
#include "backends/cpu/index.h"
#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/index/totals.h"

enum {
    STRIP_BYTES = 256 << 10, /* of totals for each thread, to stay in its cache */
    MIN_STRIP_RUN = 256,     /* bytes of the destination for each thread, to fill its cache lines */
    SCALARS_FOR_AN_UPDATE = 8 /* that can be looked at in the time that limiting one takes */
};

/* A sparse table is taken to have an infinity, since looking would cost more. */
static bool may_have_infinity(const ndmi_queue *queue, const ndmi_index_plan *plan)
{
    ndmi_finite_params params;
    params.data = plan->dst;
    params.dtype = ndmi_part(plan->cast.to);
    atomic_init(&params.all_finite, true);
    ndmi_cpu_table_layout(&params.table, plan);
    if (ndmi_layout_count(&params.table) / SCALARS_FOR_AN_UPDATE > ndmi_layout_count(&plan->loop))
        return true;
    int width = ndmi_width(params.dtype);
    ndmi_layout_push(&params.table, (ndmi_axis){ndmi_width(plan->cast.to) / width, {width}});
    ndmi_layout_sort(&params.table, NDMI_DST);
    ndmi_layout_merge(&params.table);
    int64_t count = ndmi_layout_count(&params.table);
    ndmi_cpu_run(queue, ndmi_cpu_check_finite, &params, count,
                 ndmi_cpu_threads_for(queue, ndmi_product(count, width)));
    return !params.all_finite;
}

/* Brings the named elements within the finite range, by a min and a max with its ends. */
static void limit_named(ndmi_queue *queue, ndmi_index_plan *plan)
{
    int32_t scalar = ndmi_part(plan->cast.to);
    int width = ndmi_width(scalar);
    char limit[NDMI_MAX_WIDTH];
    const char *src = plan->src;
    plan->src = limit;
    plan->cast.from = plan->cast.to;
    for (int k = 0; k < plan->loop.rank; k++)
        plan->loop.axis[k].stride[NDMI_SRC] = 0;
    for (uint64_t sign = 0; sign <= 1; sign++) {
        uint64_t bits =
            sign << (8 * width - 1) | ((scalar == NDM_F32 ? F32_INFINITY : F64_INFINITY) - 1);
        store_bits(limit, width, bits);
        store_bits(limit + width, width, bits);
        plan->reduction = sign ? NDM_MAX : NDM_MIN;
        ndmi_cpu_scatter_in_place(queue, plan);
    }
    plan->src = src;
}

/* For a plan whose destination has the accumulator's dtype. It rewrites the plan. */
static void fold_in_place(ndmi_queue *queue, ndmi_index_plan *plan)
{
    bool saturates = plan->cast.saturate;
    plan->cast = ndmi_term_cast(plan->cast);
    ndmi_cpu_scatter_in_place(queue, plan);
    if (saturates && may_have_infinity(queue, plan))
        limit_named(queue, plan);
}

/* Gives a stride in the destination as one in the totals. No two of a table's axes share one. */
static int64_t stride_in_totals(const ndmi_layout *table, int64_t stride)
{
    int64_t dense = sizeof(float);
    for (int k = 0; k < table->rank; dense *= table->axis[k++].extent)
        if (table->axis[k].stride[NDMI_DST] == stride)
            return dense;
    return 0;
}

/* It rewrites the plan. */
static void fold_in_totals(ndmi_queue *queue, ndmi_totals_params *totals, ndmi_index_plan *plan)
{
    ndmi_layout *table = &totals->table;
    ndmi_cpu_table_layout(table, plan);
    totals->dst = plan->dst;
    plan->dst = totals->totals;
    plan->cast.to = NDM_F32;
    plan->index[NDMI_DST].stride = stride_in_totals(table, plan->index[NDMI_DST].stride);
    for (ndmi_axis *axis = plan->loop.axis; axis < plan->loop.axis + plan->loop.rank; axis++)
        axis->stride[NDMI_DST] = stride_in_totals(table, axis->stride[NDMI_DST]);
    ndmi_layout_merge(table);

    int64_t count = ndmi_layout_count(table);
    int threads = ndmi_cpu_threads_for(queue, count * (int64_t)sizeof(int64_t));
    totals->old = totals->totals + count * (int64_t)sizeof(float);
    ndmi_cpu_run(queue, ndmi_cpu_start_totals, totals, count, threads);
    fold_in_place(queue, plan);
    ndmi_cpu_run(queue, ndmi_cpu_store_totals, totals, count, threads);
}

/* The loop's axis with the longest step in the destination, which is 0 if it has no slices. */
static int slowest_slice_axis(const ndmi_layout *loop)
{
    int slowest = 0;
    for (int k = 1; k < loop->rank; k++)
        if (ndmi_abs(loop->axis[k].stride[NDMI_DST]) >
            ndmi_abs(loop->axis[slowest].stride[NDMI_DST]))
            slowest = k;
    return slowest;
}

/* The length of a strip along that axis, for totals of so many bytes in all. */
static int64_t strip_length(const ndmi_queue *queue, const ndmi_axis *axis, int64_t bytes)
{
    if (axis->stride[NDMI_DST] == 0 || bytes <= STRIP_BYTES)
        return axis->extent;
    int64_t each = ndmi_max(STRIP_BYTES / (bytes / axis->extent),
                            ndmi_ceil_div(MIN_STRIP_RUN, ndmi_abs(axis->stride[NDMI_DST])));
    return ndmi_min(each * ndmi_cpu_threads_for(queue, bytes), axis->extent);
}

bool ndmi_cpu_scatter_rounded(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t room)
{
    ndmi_index_plan strip;
    if (ndmi_accumulator(plan->cast.to) == plan->cast.to) {
        ndmi_copy_index_plan(&strip, plan);
        fold_in_place(queue, &strip);
        return true;
    }
    ndmi_totals_params totals;
    ndmi_cpu_table_layout(&totals.table, plan);
    int64_t bytes = ndmi_product(ndmi_layout_count(&totals.table),
                                 (int64_t)sizeof(float) + ndmi_width(plan->cast.to));
    if (bytes == 0 || bytes > room)
        return false;
    int cut = slowest_slice_axis(&plan->loop);
    const ndmi_axis *axis = &plan->loop.axis[cut];
    int64_t length = strip_length(queue, axis, bytes);
    if (length < axis->extent)
        bytes = bytes / axis->extent * length;
    if (!(totals.totals = plan->scratch ? plan->scratch : ndmi_try_scratch(queue, bytes)))
        return false;
    totals.fold = ndmi_make_fold(((const ndmi_cpu_queue *)queue)->simd, plan, 1);
    totals.counts = NULL;
    for (int64_t first = 0; first < axis->extent; first += length) {
        ndmi_copy_index_plan(&strip, plan);
        strip.dst += first * axis->stride[NDMI_DST];
        strip.src += first * axis->stride[NDMI_SRC];
        strip.index[NDMI_DST].data += first * axis->stride[NDMI_INDEX];
        strip.loop.axis[cut].extent = ndmi_min(length, axis->extent - first);
        ndmi_layout_merge(&strip.loop);
        fold_in_totals(queue, &totals, &strip);
    }
    ndmi_note_kernel(queue, NDMI_CPU_TOTALS);
    if (!plan->scratch)
        ndmi_return_scratch(queue, totals.totals, bytes);
    return true;
}
