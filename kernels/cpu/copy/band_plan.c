/* Plans a copy in bands. */
#include "kernels/cpu/copy/bands.h"
#include "src/core/arith.h"

enum {
    BAND_BYTES =
        2 * NDMI_CACHE_LINE, /* of each column, if that takes no more than NDMI_BAND_ROWS */
    LONG_RUN = 1024          /* bytes, beside which the start and the end cost little */
};

/* Takes the axes that continue one side's run out of the matrices', until it has `enough` cells. */
static void lengthen(ndmi_band_params *p, int side, int64_t enough)
{
    ndmi_layout *run = side == NDMI_DST ? &p->rows : &p->columns, *rest = &p->matrices;
    int64_t *count = side == NDMI_DST ? &p->row_count : &p->column_count;
    for (int k = 0; k < rest->rank && *count < enough;) {
        if (rest->axis[k].stride[side] != *count * p->width) {
            k++;
            continue;
        }
        *count *= rest->axis[k].extent;
        ndmi_layout_push(run, rest->axis[k]);
        ndmi_layout_remove(rest, k);
        k = 0;
    }
}

static void find_matrices(ndmi_band_params *p, const ndmi_layout *layout)
{
    ndmi_layout_copy(&p->matrices, layout);
    p->rows.rank = p->columns.rank = 0;
    p->row_count = p->column_count = 1;
    lengthen(p, NDMI_DST, BAND_BYTES / p->width);
    lengthen(p, NDMI_SRC, NDMI_STRIP_COLUMNS);
    lengthen(p, NDMI_DST, INT64_MAX);
    ndmi_layout_sort(&p->matrices, NDMI_SRC);
    ndmi_layout_merge(&p->matrices);
}

/* The most bytes between two rows of a band. A shuffle's offsets have 32 bits. */
static int64_t band_reach(const ndmi_layout *rows)
{
    int64_t reach = 0;
    for (const ndmi_axis *axis = rows->axis; axis < rows->axis + rows->rank; axis++) {
        bool is_last = axis == rows->axis + rows->rank - 1;
        int64_t extent = is_last ? ndmi_min(axis->extent, NDMI_BAND_ROWS) : axis->extent;
        reach += (extent - 1) * ndmi_abs(axis->stride[NDMI_SRC]);
    }
    return reach;
}

/* Single bytes are faster in tiles, since a cache line of them has too many rows. */
bool ndmi_cpu_plan_bands(ndmi_band_params *p, const ndmi_copy_params *copy)
{
    int width = p->width = copy->mover.src_width;
    if (copy->scale != NDMI_HUGE || !copy->mover.simd->stream || copy->mover.cast ||
        (width != 2 && width != 4 && width != 8))
        return false;
    p->dst = copy->plan->dst;
    p->src = copy->plan->src;
    find_matrices(p, &copy->plan->layout);
    uint64_t bits = (uintptr_t)p->dst | (uint64_t)(p->row_count * width) |
                    ndmi_layout_stride_bits(&p->columns, NDMI_DST, 0) |
                    ndmi_layout_stride_bits(&p->matrices, NDMI_DST, 0);
    p->carries = bits % NDMI_CACHE_LINE != 0;
    if (p->column_count * width < LONG_RUN ||
        p->row_count * width < (p->carries ? LONG_RUN : BAND_BYTES) ||
        band_reach(&p->rows) > INT32_MAX)
        return false;
    p->band_rows = (int)ndmi_min(NDMI_BAND_ROWS, BAND_BYTES / width);
    p->bands = ndmi_ceil_div(p->row_count, p->band_rows);
    int64_t even =
        ndmi_ceil_div(p->column_count, ndmi_ceil_div(p->column_count, NDMI_STRIP_COLUMNS));
    p->strip_columns = (int)ndmi_round_up(even, NDMI_CACHE_LINE / width);
    p->strips = ndmi_ceil_div(p->column_count, p->strip_columns);
    return true;
}
