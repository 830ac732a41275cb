/* Plans a tiled copy: the grid, the slices, and the runs that fill and empty the buffers. */
#include "kernels/cpu/copy/tile_plan.h"

#include "kernels/cpu/common/cell.h"
#include "kernels/cpu/common/pipeline.h"
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/common/walk.h"

typedef struct planner {
    ndmi_tile_params *params;
    ndmi_tile_shape shape;
    int cut_axis[2], cuts;
    ndmi_run *free_runs;
} planner;

static void plan_grid(planner *p)
{
    ndmi_tile_params *params = p->params;
    const ndmi_layout *layout = p->shape.layout;
    params->grid.rank = p->cuts = 0;
    params->whole_pieces[0] = params->whole_pieces[1] = 1;
    for (int k = 0; k < layout->rank; k++) {
        ndmi_axis axis = layout->axis[k];
        int64_t piece = p->shape.piece[NDMI_DST][k];
        if (piece == axis.extent)
            continue;
        if (axis.extent % piece) {
            params->whole_pieces[p->cuts] = axis.extent / piece;
            axis.stride[NDMI_INDEX + p->cuts] = 1;
            p->cut_axis[p->cuts++] = k;
        }
        axis.extent = ndmi_ceil_div(axis.extent, piece);
        axis.stride[NDMI_DST] *= piece;
        axis.stride[NDMI_SRC] *= piece;
        ndmi_layout_push(&params->grid, axis);
    }
    /* Reads suffer more than writes from hopping about. */
    ndmi_layout_sort(&params->grid, NDMI_SRC);
    ndmi_layout_merge(&params->grid);
}

static void plan_slices(planner *p)
{
    const ndmi_tile_shape *t = &p->shape;
    ndmi_slice *slices = p->params->slices;
    int count = 1;
    slices[0] = (ndmi_slice){0};
    for (int axis = 0; axis < t->layout->rank; axis++) {
        int64_t tile = t->piece[NDMI_DST][axis], piece = t->piece[NDMI_SRC][axis];
        int64_t left = t->layout->axis[axis].extent % tile;
        int cut = left == 0 ? 0 : axis == p->cut_axis[0] ? 1 : 2, parts = (int)(tile / piece);
        for (int k = count * parts - 1; k >= 0; k--) {
            int64_t start = k / count * piece;
            slices[k] = slices[k % count];
            slices[k].src += start * t->layout->axis[axis].stride[NDMI_SRC];
            slices[k].out += (int32_t)(start * t->pitch[NDMI_DST][axis]);
            slices[k].may_be_short |= (uint8_t)(start < left && left < start + piece ? cut : 0);
            slices[k].may_be_empty |= (uint8_t)(start >= left ? cut : 0);
        }
        count *= parts;
    }
    p->params->slice_count = count;
}

/* The cells of a slice or tile of one shape, between the operand and its buffer. Returns the
 * operand's offset at the first. */
static int64_t lay_out_passage(ndmi_layout *passage, const planner *p, int side, int shape)
{
    const ndmi_tile_shape *t = &p->shape;
    int64_t origin = 0;
    passage->rank = 0;
    for (int k = 0; k < t->layout->rank; k++) {
        int own = t->order[side][k];
        ndmi_axis axis = {.extent = t->piece[side][own]};
        for (int cut = 0; cut < p->cuts; cut++)
            if (shape >> cut & 1 && p->cut_axis[cut] == own)
                axis.extent = (t->layout->axis[own].extent - 1) % axis.extent + 1;
        axis.stride[side] = t->layout->axis[own].stride[side];
        axis.stride[!side] = ndmi_abs(t->pitch[side][own]);
        if (side == NDMI_SRC && ndmi_is_turned(t, own)) {
            origin += (axis.extent - 1) * axis.stride[side];
            axis.stride[side] *= -1;
        }
        if (axis.stride[side] != 0)
            ndmi_layout_push(passage, axis);
    }
    ndmi_layout_merge(passage);
    return origin;
}

static void list_runs(ndmi_run_list *list, planner *p, ndmi_mover mover, int side, int shape)
{
    ndmi_layout passage;
    int64_t origin = lay_out_passage(&passage, p, side, shape);
    if (side == NDMI_DST && shape == 0)
        p->params->streams = ndmi_should_stream(&mover, &passage, p->params->copy.scale);
    ndmi_widen_cell(&mover, &passage, NDMI_CACHE_LINE - 1);

    const ndmi_axis *line = &passage.axis[0];
    int width = side == NDMI_SRC ? mover.src_width : mover.dst_width;
    int64_t size = ndmi_max(ndmi_footprint(line->stride[side], width), ndmi_wider_cell(&mover));
    int64_t piece =
        ndmi_max(NDMI_PIECE_BYTES / size, NDMI_TILE_BYTES / NDMI_TILE_LINES / p->shape.width);
    *list = (ndmi_run_list){
        mover,
        line->stride[side],
        line->stride[!side],
        .plain = !mover.cast && line->stride[NDMI_DST] == width && line->stride[NDMI_SRC] == width,
        .lead = (int)ndmi_ceil_div(NDMI_BYTES_IN_FLIGHT,
                                   ndmi_max(ndmi_min(line->extent, piece) * size, NDMI_CACHE_LINE)),
        .first = p->free_runs};
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &passage, 0, ndmi_layout_count(&passage)); walk.length;
         ndmi_walk_next(&walk)) {
        if (walk.length > piece + piece / 2)
            walk.length = piece;
        list->plain &= walk.length * width >= NDMI_WIDEST_UNIT;
        *p->free_runs++ = (ndmi_run){origin + walk.offset[side], (int32_t)walk.offset[!side],
                                     (int32_t)walk.length};
    }
    list->end = p->free_runs;
}

/* No fewer than the lines on either side, however its axes merge. */
static int64_t count_lines(const ndmi_tile_shape *t)
{
    int64_t most = 0;
    for (int side = NDMI_DST; side <= NDMI_SRC; side++) {
        int64_t lines = 1;
        for (int k = 1; k < t->layout->rank; k++)
            lines *= t->piece[side][t->order[side][k]];
        most = ndmi_max(most, lines);
    }
    return most;
}

static void shape_within_tables(ndmi_tile_shape *t, int64_t most_cells, bool padded)
{
    do {
        ndmi_shape_tile(t, most_cells, padded);
        most_cells /= 2;
    } while (count_lines(t) > NDMI_TILE_LINES);
}

void ndmi_cpu_plan_tiles(ndmi_tile_params *params)
{
    const ndmi_mover *mover = &params->copy.mover;
    planner p;
    ndmi_tile_shape *t = &p.shape;
    p.params = params;
    p.free_runs = params->runs;
    t->layout = &params->copy.plan->layout;
    t->side_width[NDMI_DST] = mover->dst_width;
    t->side_width[NDMI_SRC] = mover->src_width;
    t->width = (int)ndmi_min(mover->src_width, mover->dst_width);
    shape_within_tables(t, NDMI_TILE_BYTES / t->width, true);
    if (!ndmi_shuffle_as_matrices(params, t)) {
        shape_within_tables(t, ndmi_min(NDMI_MAX_LISTED, NDMI_TILE_BYTES / t->width), false);
        ndmi_shuffle_as_list(params, t);
    }
    plan_grid(&p);
    plan_slices(&p);

    /* The buffers hold the narrower dtype, so the cast is on the other's side. */
    ndmi_mover plain = {mover->simd, .elements = mover->elements, t->width, t->width};
    bool narrows = mover->dst_width < mover->src_width;
    for (int shape = 0; shape < 1 << p.cuts; shape++) {
        list_runs(&params->loads[shape], &p, narrows ? *mover : plain, NDMI_SRC, shape);
        list_runs(&params->stores[shape], &p, narrows ? plain : *mover, NDMI_DST, shape);
    }
}
