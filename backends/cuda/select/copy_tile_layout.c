/* Where a tile of a given shape lies in shared memory, and how it gets in and out. */
#include "backends/cuda/select/copy_tile.h"

enum {
    CHUNK = NDMI_TILE_CHUNK,
    MAX_PERIOD = 512 /* columns; the table takes up to 16 bytes for each */
};

/* For each axis of the layout. */
typedef struct shared_axis {
    int64_t stride;
    int skew_shift;
    bool in_src_run;
} shared_axis;

static int64_t stride_of(const ndmi_tiling *tiling, int axis, int role)
{
    return tiling->plan->layout.axis[axis].stride[role];
}

/* The alignment that all of a role's runs have, in every tile, if the axes in `run` make a run. */
static int64_t run_alignment(const ndmi_tiling *tiling, int role, const void *base, uint64_t run,
                             int64_t most)
{
    const ndmi_layout *layout = &tiling->plan->layout;
    uint64_t bits = ndmi_base_bits(tiling->plan, role, base);
    for (int k = 0; k < layout->rank; k++) {
        uint64_t steps = 1;
        if (run >> k & 1) /* tiles start at multiples of their step, and one ends with the axis */
            steps = tiling->extent[k] == layout->axis[k].extent
                        ? 0
                        : (uint64_t)(ndmi_tile_step(tiling, k) |
                                     (layout->axis[k].extent - tiling->extent[k]));
        bits |= (steps & (0 - steps)) * (uint64_t)stride_of(tiling, k, role);
    }
    return ndmi_alignment(bits, most);
}

/* The distance between elements if the source's runs are to be read an element at a time, else 0.
 * Gaps are read along with narrow elements, which have no cp.async of their own. */
static int64_t element_step(const ndmi_tiling *tiling)
{
    if (tiling->order_length[NDMI_SRC] == 0)
        return 0;
    int64_t step = ndmi_abs(stride_of(tiling, tiling->order[NDMI_SRC][0], NDMI_SRC));
    return step > ndmi_max(tiling->width[NDMI_SRC], 4) ? step : 0;
}

/* Joins the source's fastest axes into a run. Returns its bytes in shared memory. */
static int64_t lay_out_src_run(ndmi_tile_params *params, const ndmi_tiling *tiling,
                               shared_axis *shared)
{
    int64_t width = tiling->width[NDMI_SRC], step = element_step(tiling), bytes = width;
    uint64_t run = 0;
    params->src = tiling->plan->src;
    for (int k = 0; k < tiling->order_length[NDMI_SRC]; k++) {
        int axis = tiling->order[NDMI_SRC][k];
        int64_t stride = stride_of(tiling, axis, NDMI_SRC), size = ndmi_abs(stride);
        if (tiling->extent[axis] == 1)
            continue;
        /* A gap is read too if it takes no more room than the padding between two runs would. */
        if (step ? size != bytes / width * step : size > bytes + CHUNK)
            break;
        run |= UINT64_C(1) << axis;
        shared[axis].in_src_run = true;
        shared[axis].stride = step ? stride / size * bytes : stride;
        bytes += (tiling->extent[axis] - 1) * ndmi_abs(shared[axis].stride);
        params->src += ndmi_min((tiling->extent[axis] - 1) * stride, 0);
    }
    int64_t latest_start =
        step ? 0 : CHUNK - run_alignment(tiling, NDMI_SRC, params->src, run, CHUNK);
    params->src_step = step;
    params->src_run_bytes = (int32_t)bytes;
    params->loads_per_run =
        ndmi_divisor_of(step ? bytes / width : ndmi_ceil_div(bytes + latest_start, CHUNK));
    return bytes + latest_start;
}

/* The least stride from `least` on that keeps runs aligned as they are in global memory. An odd
 * number of chunks, or of words, spreads them over the banks. */
static int64_t padded_stride(const ndmi_tile_params *params, int64_t least, int64_t global_stride,
                             int width)
{
    int64_t unit = params->src_step ? ndmi_max(width, 4) : CHUNK;
    int64_t stride = least + (((params->src_step ? 0 : global_stride) - least) & (unit - 1));
    return stride % (2 * unit) == 0 ? stride + unit : stride;
}

/* Gives the other axes their strides, in the order in which the stores will walk them. Returns the
 * bytes of the whole tile. */
static int64_t lay_out_src_rows(const ndmi_tile_params *params, const ndmi_tiling *tiling,
                                shared_axis *shared, int64_t bytes)
{
    int64_t vector = NDMI_TILE_VECTOR(tiling->width[NDMI_DST]), faster_columns = 1;
    for (int axis = 0; axis < tiling->plan->layout.rank; axis++) {
        int64_t extent = tiling->extent[axis], global = stride_of(tiling, axis, NDMI_SRC);
        if (extent > 1 && global != 0 && !shared[axis].in_src_run) {
            int64_t stride = padded_stride(params, bytes, global, tiling->width[NDMI_SRC]);
            int64_t rows_per_thread = vector / faster_columns;
            int shift = ndmi_bit_length((uint64_t)rows_per_thread) - 1;
            if (rows_per_thread > 1 && (stride << shift) % (2 * (int64_t)CHUNK) == 0)
                shared[axis].skew_shift = shift;
            /* Only an axis with few steps can afford more padding. */
            shared[axis].stride =
                stride + (stride >= (int64_t)8 * tiling->padding ? tiling->padding : 0);
            bytes += (extent - 1) * shared[axis].stride +
                     ((extent - 1) >> shared[axis].skew_shift) * CHUNK;
        }
        faster_columns *= extent;
    }
    return bytes;
}

static bool append_axis(ndmi_tile_axes *axes, int64_t extent, int64_t stride,
                        const shared_axis *shared)
{
    if (axes->rank == NDMI_TILE_AXES)
        return false;
    axes->axis[axes->rank].extent = ndmi_divisor_of(extent);
    axes->axis[axes->rank].shared_stride = (int32_t)shared->stride;
    axes->axis[axes->rank].skew_shift = shared->skew_shift;
    axes->axis[axes->rank++].stride = stride;
    axes->count *= (int32_t)extent;
    axes->shared_origin -= (int32_t)ndmi_min((extent - 1) * shared->stride, 0);
    return true;
}

/* Lists the tile's axes that are not in a role's run, by rising stride. */
static bool list_rows(ndmi_tile_axes *rows, const ndmi_tiling *tiling, int role,
                      const shared_axis *shared, int dst_run_axes)
{
    rows->rank = rows->shared_origin = 0;
    rows->count = 1;
    for (int k = 0; k < tiling->order_length[role]; k++) {
        int axis = tiling->order[role][k];
        bool in_run = role == NDMI_SRC ? shared[axis].in_src_run : axis < dst_run_axes;
        if (!in_run && tiling->extent[axis] > 1 &&
            !append_axis(rows, tiling->extent[axis], stride_of(tiling, axis, role), &shared[axis]))
            return false;
    }
    return rows->count <= NDMI_TILE_MAX_ROWS;
}

/* Joins the destination's fastest axes into a run. Returns how many there are. */
static int lay_out_dst_run(ndmi_tile_params *params, const ndmi_tiling *tiling,
                           const shared_axis *shared)
{
    ndmi_tile_axes *columns = &params->columns;
    int axis = 0;
    columns->rank = columns->shared_origin = 0;
    columns->count = 1;
    params->dst_step = stride_of(tiling, 0, NDMI_DST);
    for (; axis < tiling->plan->layout.rank; axis++) {
        int skew_shift = shared[axis].skew_shift;
        int64_t repeat = skew_shift == NDMI_NO_SKEW ? 1 : 1 << skew_shift;
        if (axis > 0 && (tiling->extent[axis] == 1 || columns->count * repeat > MAX_PERIOD ||
                         stride_of(tiling, axis, NDMI_DST) != columns->count * params->dst_step))
            break;
        params->period = ndmi_divisor_of(columns->count * repeat);
        params->period_stride =
            (int32_t)(repeat * shared[axis].stride + (repeat >> skew_shift) * CHUNK);
        if (!append_axis(columns, tiling->extent[axis], 0, &shared[axis]))
            break;
    }
    return axis;
}

int64_t ndmi_tile_dst_alignment(const ndmi_tile_params *params, const ndmi_tiling *tiling,
                                int64_t most)
{
    return run_alignment(tiling, NDMI_DST, params->dst, (UINT64_C(1) << params->columns.rank) - 1,
                         most);
}

static void count_stores(ndmi_tile_params *params, const ndmi_tiling *tiling)
{
    int64_t width = tiling->width[NDMI_DST], vector = NDMI_TILE_VECTOR(width);
    int64_t length = params->columns.count, sector = NDMI_SECTOR / width;
    int64_t alignment = ndmi_tile_dst_alignment(params, tiling, NDMI_SECTOR);
    bool has_vectors = params->dst_step == width && length >= vector;
    int64_t longest_lead = (NDMI_SECTOR - alignment) / width;
    params->vectors_per_pass =
        ndmi_divisor_of(has_vectors ? ndmi_round_up(length + longest_lead, sector) / vector : 0);
    params->passes = 1;
    params->dst_row_count = ndmi_divisor_of(params->dst_rows.count);
    params->singles_per_run = ndmi_divisor_of(
        has_vectors ? length % vector + (alignment < vector * width ? vector : 0) : length);
    params->shares_sectors = tiling->sharing_axis >= 0;
}

bool ndmi_lay_out_tile(ndmi_tile_params *params, const ndmi_tiling *tiling)
{
    shared_axis shared[NDM_MAX_RANK];
    for (int axis = 0; axis < tiling->plan->layout.rank; axis++)
        shared[axis] = (shared_axis){.skew_shift = NDMI_NO_SKEW};
    params->dst = tiling->plan->dst;
    int64_t data_bytes =
        lay_out_src_rows(params, tiling, shared, lay_out_src_run(params, tiling, shared));
    int dst_run_axes = lay_out_dst_run(params, tiling, shared);
    if (!list_rows(&params->src_rows, tiling, NDMI_SRC, shared, dst_run_axes) ||
        !list_rows(&params->dst_rows, tiling, NDMI_DST, shared, dst_run_axes))
        return false;
    count_stores(params, tiling);

    int64_t vector = NDMI_TILE_VECTOR(tiling->width[NDMI_DST]);
    int64_t column_table_bytes = ndmi_round_up(params->period.value, vector) * vector * 2;
    params->src_table_at = (uint32_t)ndmi_round_up(CHUNK + column_table_bytes, CHUNK);
    params->dst_table_at = params->src_table_at + 8 * (uint32_t)params->src_rows.count;
    params->data_at =
        (uint32_t)ndmi_round_up(params->dst_table_at + 8 * (int64_t)params->dst_rows.count, 128);
    params->shared_bytes = params->data_at + (uint32_t)ndmi_round_up(data_bytes, CHUNK);
    return true;
}
