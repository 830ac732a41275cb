/* Checks the tile planner where there is no GPU, and at sizes that no other test can afford.
 * Follows a job as kernels/cuda/tile.h describes it, with addresses in place of data. Reports in
 * TAP. */
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"
#include "tests/plans.h"

enum { PLANS = 3000, MULTIPROCESSORS = 132, CHUNK = NDMI_TILE_CHUNK };

/* The address that each byte of the tile's data was read from, or 0. */
static intptr_t staged[NDMI_SHARED_LIMIT];

typedef struct place {
    int64_t global, shared;
} place;

static place place_of(const ndmi_tile_axes *axes, int64_t number)
{
    place at = {0, axes->shared_origin};
    for (int k = 0; k < axes->rank; k++) {
        int64_t rest = k + 1 < axes->rank ? divide(number, axes->axis[k].extent) : 0;
        int64_t coordinate = number - rest * axes->axis[k].extent.value;
        at.global += coordinate * axes->axis[k].stride;
        at.shared += coordinate * axes->axis[k].shared_stride +
                     (coordinate >> axes->axis[k].skew_shift) * CHUNK;
        number = rest;
    }
    REQUIRE(at.shared >= 0 && at.shared <= UINT16_MAX);
    return at;
}

/* A load is aligned on both sides, lies inside shared memory, and lands on no other load. */
static void load(const ndmi_tile_job *job, int64_t shared, intptr_t global, int64_t bytes)
{
    REQUIRE(shared % bytes == 0 && global % bytes == 0);
    REQUIRE(shared >= 0 && job->data_at + shared + bytes <= job->shared_bytes);
    for (int64_t k = 0; k < bytes; k++) {
        REQUIRE(staged[shared + k] == 0);
        staged[shared + k] = global + k;
    }
}

static void stage_tile(const ndmi_tile_job *job, intptr_t src, int64_t shift)
{
    int64_t width = ndmi_width(job->cast.from);
    for (uint32_t k = 0; k < job->shared_bytes; k++)
        staged[k] = 0;
    for (int64_t row = 0; row < job->src_rows.count; row++) {
        place at = place_of(&job->src_rows, row);
        intptr_t run = src + at.global;
        REQUIRE(run >= (intptr_t)job->src_begin &&
                run + job->src_run_bytes <= (intptr_t)job->src_end);
        for (int64_t k = 0; k < job->loads_per_run.value; k++) {
            int64_t start = k * CHUNK - run % CHUNK;
            if (job->src_step)
                load(job, at.shared + k * width, run + k * job->src_step, width);
            else if (start < job->src_run_bytes)
                load(job, shift + at.shared + start, run + start, CHUNK);
        }
    }
}

/* Where the element at `dst` should come from. Destination strides are nested. */
static intptr_t source_of(const ndmi_copy_plan *plan, intptr_t dst)
{
    intptr_t src = (intptr_t)plan->src, left = dst - (intptr_t)plan->dst;
    for (int k = plan->layout.rank - 1; k >= 0; k--) {
        const ndmi_axis *axis = &plan->layout.axis[k];
        REQUIRE(left >= 0 && left / axis->stride[NDMI_DST] < axis->extent);
        src += left / axis->stride[NDMI_DST] * axis->stride[NDMI_SRC];
        left %= axis->stride[NDMI_DST];
    }
    REQUIRE(left == 0);
    return src;
}

static void store_tile(const ndmi_tile_job *job, const ndmi_copy_plan *plan, intptr_t dst,
                       int64_t shift)
{
    int64_t width = ndmi_width(job->cast.to), vector = NDMI_TILE_VECTOR(width),
            length = job->columns.count;
    for (int64_t row = 0; row < job->dst_rows.count; row++) {
        place at = place_of(&job->dst_rows, row);
        intptr_t run = dst + at.global;
        int64_t head =
            job->vectors_per_pass.value ? (vector - run / width % vector) % vector : length;
        int64_t vectors = (length - head) / vector;
        int64_t before = run % NDMI_SECTOR / width + head; /* elements of the sector, and singles */
        REQUIRE(vectors == 0 ||
                before / vector + vectors <= (int64_t)job->passes * job->vectors_per_pass.value);
        REQUIRE(job->vectors_per_pass.value * vector * width % NDMI_SECTOR == 0);
        REQUIRE(length - vectors * vector <= job->singles_per_run.value);
        for (int64_t column = 0; column < length; column++) {
            int64_t periods = divide(column, job->period);
            int64_t shared = shift + at.shared + periods * job->period_stride +
                             place_of(&job->columns, column - periods * job->period.value).shared;
            intptr_t src = source_of(plan, run + column * job->dst_step);
            REQUIRE(shared >= 0 && shared < job->shared_bytes && staged[shared] == src);
        }
    }
}

/* Follows one random tile, after seeing that the tiles together hold every element. */
static void follow(rng *r, const ndmi_tile_job *job, const ndmi_copy_plan *plan)
{
    intptr_t dst = (intptr_t)job->dst, src = (intptr_t)job->src;
    int64_t covered = (int64_t)job->dst_rows.count * job->columns.count, tiles = 1;
    for (int k = 0; k < job->grid.rank; k++) {
        int64_t count = job->grid.axis[k].boxes.value, step = job->grid.axis[k].step, extent = step;
        int64_t tile = rng_one_in(r, 2) ? count - 1 : rng_between(r, 0, count - 1);
        int64_t start = ndmi_min(tile * step, job->grid.axis[k].last_start);
        REQUIRE((count - 1) * step >= job->grid.axis[k].last_start);
        if (k == 0 && job->shares_sectors) {
            int64_t run = job->columns.count * job->dst_step,
                    stride = job->grid.axis[k].stride[NDMI_DST];
            extent = run / stride;
            REQUIRE(run - step * stride >= NDMI_SECTOR - job->dst_step);
        }
        dst += start * job->grid.axis[k].stride[NDMI_DST];
        src += start * job->grid.axis[k].stride[NDMI_SRC];
        covered = covered / extent * (job->grid.axis[k].last_start + extent);
        tiles *= count;
    }
    REQUIRE(covered == ndmi_layout_count(&plan->layout) && tiles == job->grid.count);
    REQUIRE(job->shared_bytes <= NDMI_SHARED_LIMIT);

    int64_t shift = job->src_step ? 0 : src % CHUNK;
    stage_tile(job, src, shift);
    store_tile(job, plan, dst, shift);
}

int main(void)
{
    int tiled = 0;
    for (plan_number = 0; plan_number < PLANS; plan_number++) {
        rng r = rng_stream(1, (uint64_t)plan_number);
        ndm_view dst_view = {.dtype = (int32_t)rng_between(&r, NDM_BOOL, NDM_C128)};
        int rank = (int)rng_between(&r, 1, 8);
        draw_shape(&r, &dst_view, rank, INT64_C(1) << rng_between(&r, 14, 33));
        ndm_view src_view = dst_view;
        if (rng_one_in(&r, 2))
            src_view.dtype = (int32_t)rng_between(&r, NDM_BOOL, NDM_C128);
        ndmi_operand dst, src;
        draw_operand(&r, &dst, &dst_view, rng_one_in(&r, 2) ? DENSE : rng_below(&r, REPEATED));
        draw_operand(&r, &src, &src_view,
                     rng_one_in(&r, 2) ? PERMUTED : rng_below(&r, ALL_FEATURES + 1));

        ndmi_copy_plan plan;
        ndmi_tile_job job;
        ndmi_plan_copy(&plan, &dst, &src, false);
        if (ndmi_plan_tiles(&job, &plan, MULTIPROCESSORS)) {
            follow(&r, &job, &plan);
            tiled++;
        }
    }
    REQUIRE(tiled > PLANS * 9 / 10);
    printf("ok 1 - %d tile plans move the right bytes within their bounds\n1..1\n", tiled);
    return 0;
}
