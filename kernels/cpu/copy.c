#include "kernels/cpu/kernels.h"
#include "kernels/cpu/line.h"
#include "kernels/cpu/walk.h"

void ndmi_cpu_copy_lines(void *job, int64_t begin, int64_t end)
{
    const ndmi_copy_plan *plan = job;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &plan->layout, begin, end); walk.length; ndmi_walk_next(&walk))
        ndmi_cast_line(plan->dst + walk.offset[NDMI_DST], walk.step[NDMI_DST],
                       plan->src + walk.offset[NDMI_SRC], walk.step[NDMI_SRC], walk.length,
                       plan->cast);
}

/* A square lies on the stack, and threads may have little of that. */
enum { SQUARE_BYTES = 16 << 10 };

static int64_t square_side(const ndmi_copy_plan *plan)
{
    return ndmi_width(plan->cast.from) <= 4 ? 64 : 32;
}

/* A copy has no index, so the grid's two spare roles count the coordinates of a square's corner. */
enum { CORNER_ALONG = NDMI_INDEX, CORNER_ACROSS = NDMI_POSITION };

static void cut_axis(ndmi_axis *axis, int corner, int64_t side)
{
    axis->extent = ndmi_ceil_div(axis->extent, side);
    if (axis->extent > 1) {
        axis->stride[NDMI_DST] *= side;
        axis->stride[NDMI_SRC] *= side;
    }
    axis->stride[corner] = side;
}

void ndmi_cpu_cut_blocks(ndmi_cpu_block_job *job, const ndmi_copy_plan *plan, int across)
{
    job->plan = plan;
    job->across = across;
    ndmi_layout_copy(&job->grid, &plan->layout);
    cut_axis(&job->grid.axis[0], CORNER_ALONG, square_side(plan));
    cut_axis(&job->grid.axis[across], CORNER_ACROSS, square_side(plan));
}

/* Each source line is read whole into a buffer first. Lines a power of two apart share a cache
 * set, so they would not stay in the cache from one column to the next. */
static void copy_square(const ndmi_cpu_block_job *job, const int64_t *offset)
{
    const ndmi_copy_plan *plan = job->plan;
    const ndmi_axis *along = &plan->layout.axis[0], *across = &plan->layout.axis[job->across];
    int64_t rows = ndmi_min(along->extent - offset[CORNER_ALONG], square_side(plan));
    int64_t columns = ndmi_min(across->extent - offset[CORNER_ACROSS], square_side(plan));
    int width = ndmi_width(plan->cast.from);
    int64_t pitch = columns * width;
    _Alignas(64) char square[SQUARE_BYTES];
    for (int64_t row = 0; row < rows; row++)
        ndmi_move_line(square + row * pitch, width,
                       plan->src + offset[NDMI_SRC] + row * along->stride[NDMI_SRC],
                       across->stride[NDMI_SRC], columns, width);
    for (int64_t column = 0; column < columns; column++)
        ndmi_cast_line(plan->dst + offset[NDMI_DST] + column * across->stride[NDMI_DST],
                       along->stride[NDMI_DST], square + column * width, pitch, rows, plan->cast);
}

void ndmi_cpu_copy_blocks(void *job, int64_t begin, int64_t end)
{
    const ndmi_cpu_block_job *blocks = job;
    for (int64_t number = begin; number < end; number++) {
        int64_t offset[NDMI_ROLES];
        ndmi_layout_offsets(&blocks->grid, number, offset);
        copy_square(blocks, offset);
    }
}
