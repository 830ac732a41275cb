/* Follows tiled copies as kernels/cuda/copy/tile.h describes them, with addresses in place of data,
 * at sizes that no other test can afford. Reports in TAP. */
#include "backends/cuda/select/copy_tile.h"
#include "tests/routes/plans.h"

enum { PLANS = 3000, CHUNK = NDMI_TILE_CHUNK };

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
static void load(const ndmi_tile_params *params, int64_t shared, intptr_t global, int64_t bytes)
{
    REQUIRE(shared % bytes == 0 && global % bytes == 0);
    REQUIRE(shared >= 0 && params->data_at + shared + bytes <= params->shared_bytes);
    for (int64_t k = 0; k < bytes; k++) {
        REQUIRE(staged[shared + k] == 0);
        staged[shared + k] = global + k;
    }
}

static void stage_tile(const ndmi_tile_params *params, intptr_t src, int64_t shift)
{
    int64_t width = ndmi_width(params->cast.from);
    for (uint32_t k = 0; k < params->shared_bytes; k++)
        staged[k] = 0;
    for (int64_t row = 0; row < params->src_rows.count; row++) {
        place at = place_of(&params->src_rows, row);
        intptr_t run = src + at.global;
        REQUIRE(run >= (intptr_t)params->src_begin &&
                run + params->src_run_bytes <= (intptr_t)params->src_end);
        for (int64_t k = 0; k < params->loads_per_run.value; k++) {
            int64_t start = k * CHUNK - run % CHUNK;
            if (params->src_step)
                load(params, at.shared + k * width, run + k * params->src_step, width);
            else if (start < params->src_run_bytes)
                load(params, shift + at.shared + start, run + start, CHUNK);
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

static void store_tile(const ndmi_tile_params *params, const ndmi_copy_plan *plan, intptr_t dst,
                       int64_t shift)
{
    int64_t width = ndmi_width(params->cast.to), vector = NDMI_TILE_VECTOR(width),
            length = params->columns.count;
    for (int64_t row = 0; row < params->dst_rows.count; row++) {
        place at = place_of(&params->dst_rows, row);
        intptr_t run = dst + at.global;
        int64_t head =
            params->vectors_per_pass.value ? (vector - run / width % vector) % vector : length;
        int64_t vectors = (length - head) / vector;
        int64_t before = run % NDMI_SECTOR / width + head; /* elements of the sector, and singles */
        REQUIRE(vectors == 0 || before / vector + vectors <=
                                    (int64_t)params->passes * params->vectors_per_pass.value);
        REQUIRE(params->vectors_per_pass.value * vector * width % NDMI_SECTOR == 0);
        REQUIRE(length - vectors * vector <= params->singles_per_run.value);
        for (int64_t column = 0; column < length; column++) {
            int64_t periods = divide(column, params->period);
            int64_t shared =
                shift + at.shared + periods * params->period_stride +
                place_of(&params->columns, column - periods * params->period.value).shared;
            intptr_t src = source_of(plan, run + column * params->dst_step);
            REQUIRE(shared >= 0 && shared < params->shared_bytes && staged[shared] == src);
        }
    }
}

/* Follows one random tile, after seeing that the tiles together hold every element. */
static void follow(rng *r, const ndmi_tile_params *params, const ndmi_copy_plan *plan)
{
    intptr_t dst = (intptr_t)params->dst, src = (intptr_t)params->src;
    int64_t covered = (int64_t)params->dst_rows.count * params->columns.count, tiles = 1;
    for (int k = 0; k < params->grid.rank; k++) {
        int64_t count = params->grid.axis[k].boxes.value, step = params->grid.axis[k].step,
                extent = step;
        int64_t tile = rng_one_in(r, 2) ? count - 1 : rng_between(r, 0, count - 1);
        int64_t start = ndmi_min(tile * step, params->grid.axis[k].last_start);
        REQUIRE((count - 1) * step >= params->grid.axis[k].last_start);
        if (k == 0 && params->shares_sectors) {
            int64_t run = params->columns.count * params->dst_step,
                    stride = params->grid.axis[k].stride[NDMI_DST];
            extent = run / stride;
            REQUIRE(run - step * stride >= NDMI_SECTOR - params->dst_step);
        }
        dst += start * params->grid.axis[k].stride[NDMI_DST];
        src += start * params->grid.axis[k].stride[NDMI_SRC];
        covered = covered / extent * (params->grid.axis[k].last_start + extent);
        tiles *= count;
    }
    REQUIRE(covered == ndmi_layout_count(&plan->layout) && tiles == params->grid.count);
    REQUIRE(params->shared_bytes <= NDMI_SHARED_LIMIT);

    int64_t shift = params->src_step ? 0 : src % CHUNK;
    stage_tile(params, src, shift);
    store_tile(params, plan, dst, shift);
}

int main(void)
{
    int tiled = 0;
    for (plan_number = 0; plan_number < PLANS; plan_number++) {
        rng r = rng_stream(1, (uint64_t)plan_number);
        ndmi_copy_plan plan;
        ndmi_tile_params params;
        draw_copy(&r, &plan, 14, 33);
        if (ndmi_plan_tiles(&params, &plan, &h100)) {
            follow(&r, &params, &plan);
            tiled++;
        }
    }
    REQUIRE(tiled > PLANS * 9 / 10);
    printf("ok 1 - %d tile plans move the right bytes within their bounds\n1..1\n", tiled);
    return 0;
}
