/* Chooses routes for cards of six generations, and checks that each launch would fit. Reports in
 * TAP. */
#include "src/plan/inspection.h"
#include "tests/routes/moves.h"
#include "tests/routes/scaled.h"

enum { PLANS = 6000 };

static const struct {
    const char *name;
    ndmi_device device;
} cards[] = {{"T4", {40, 64 << 10, 4 << 20, INT64_C(16) << 30}},
             {"A100", {108, 163 << 10, 40 << 20, INT64_C(40) << 30}},
             {"L4", {58, 99 << 10, 48 << 20, INT64_C(24) << 30}},
             {"H100", {132, 227 << 10, 50 << 20, INT64_C(80) << 30}},
             {"B200", {148, 227 << 10, 126 << 20, INT64_C(180) << 30}},
             {"RTX 5090", {170, 99 << 10, 96 << 20, INT64_C(32) << 30}}};

#define IS_OPTIONAL(constant, name, launcher, optional) optional,
static const bool is_optional[] = {NDMI_CUDA_KERNEL_LIST(IS_OPTIONAL)};

static const ndmi_fault_log no_log;

/* What a kernel's launch bounds allow. */
static int32_t max_threads(int kernel)
{
    switch (kernel) {
    case NDMI_CUDA_ASSIGN_SMALL:
    case NDMI_CUDA_HISTOGRAM:
    case NDMI_CUDA_QUANTIZE:
    case NDMI_CUDA_MAXIMA:
    case NDMI_CUDA_NONZERO_SCAN: return NDMI_MAX_THREADS;
    case NDMI_CUDA_BOX_BINS:
    case NDMI_CUDA_FILTER_BINS:
    case NDMI_CUDA_BUCKET_BINS:
    case NDMI_CUDA_PARTITION: return NDMI_SPLIT_THREADS;
    default: return NDMI_THREADS;
    }
}

/* Returns the route's kernels, as bits. */
static uint64_t check_launches(const ndmi_route *route, const ndmi_device *device)
{
    uint64_t kernels = 0;
    REQUIRE(route->count > 0 && route->count <= NDMI_MAX_LAUNCHES);
    for (const ndmi_launch *launch = route->launch; launch < route->launch + route->count;
         launch++) {
        REQUIRE(launch->blocks > 0 && launch->blocks <= INT32_MAX);
        REQUIRE(launch->threads > 0 && launch->threads <= max_threads(launch->kernel));
        REQUIRE(launch->shared_bytes >= 0 && launch->shared_bytes <= device->shared_bytes);
        kernels |= UINT64_C(1) << launch->kernel;
    }
    REQUIRE((kernels & device->kernels_off) == 0);
    return kernels;
}

static uint64_t check_copy(rng *r, const ndmi_device *device, ndmi_tile_memo *memo)
{
    static const char value[NDMI_MAX_WIDTH];
    static const ndmi_window window;
    ndmi_copy_plan plan;
    ndmi_route route;
    draw_copy(r, &plan, 1, 31);
    ndmi_start_route(&route);
    if (rng_one_in(r, 8)) {
        plan.host_value = true;
        plan.src = value;
        plan.cast.from = plan.cast.to;
    } else if (rng_one_in(r, 8)) {
        plan.window = &window;
    } else if (rng_one_in(r, 8) && ndmi_add_to_batch(&route, &plan, device)) {
        return check_launches(&route, device);
    }
    REQUIRE(ndmi_select_copy(&route, &plan, device, &no_log, memo) == NDM_OK);
    return check_launches(&route, device);
}

static uint64_t check_indexing(rng *r, const ndmi_device *device)
{
    ndmi_index_plan plan;
    ndmi_layout entries, row;
    ndmi_route route;
    draw_indexing(r, &plan, rng_below(r, NDMI_REDUCE + 1), 1, 30);
    if (plan.reduction && ndmi_is_complex(plan.cast.to) && rng_one_in(r, 2))
        plan.cast.from = NDM_F32;
    plan.any_order = rng_one_in(r, 3) || (plan.reduction && ndmi_is_integer(plan.cast.to));
    plan.index[NDMI_DST].rule.mode = plan.index[NDMI_SRC].rule.mode = rng_below(r, 4);
    REQUIRE(ndmi_select_index(&route, &plan, device, &no_log) == NDM_OK);
    uint64_t kernels = check_launches(&route, device);
    int64_t bytes = route.scratch_bytes;

    /* Scratch follows the entries, with room for a reduction to pack its source. Its address
     * changes no choice. */
    ndmi_split_rows(&entries, &row, &plan.loop);
    REQUIRE(bytes <= (ndmi_scatters(&plan)
                          ? (48 - (plan.reduction ? NDMI_STRIP_BYTES_PER_ENTRY : 0)) *
                                    ndmi_layout_count(&entries) +
                                2048
                          : 0));
    REQUIRE(route.zeroed_bytes <= bytes);
    plan.scratch = plan.dst - (uintptr_t)plan.dst % 256;
    REQUIRE(ndmi_select_index(&route, &plan, device, &no_log) == NDM_OK);
    REQUIRE(check_launches(&route, device) == kernels && route.scratch_bytes == bytes);
    return kernels;
}

/* Scratch follows the entries, never their rows. Only keys are sorted. */
static uint64_t check_move(rng *r, const ndmi_device *device)
{
    drawn_move m;
    ndmi_route route;
    move_form form = draw_move_form(r);
    plan_move(&m, form);
    if (rng_one_in(r, 8)) {
        const ndmi_operand *index = add_array(&m, NDM_I32, m.request.entries, 0);
        ndmi_plan_group(&m.plan, &m.fusion, index, add_array(&m, NDM_I32, form.rows + 1, 0), index,
                        &m.request.options);
    }
    REQUIRE(ndmi_select_index(&route, &m.plan, device, &no_log) == NDM_OK);
    REQUIRE(route.scratch_bytes <= 48 * m.request.entries + 2048);
    REQUIRE(!route.sorts || m.fusion.grouping == NDMI_BY_KEYS);
    return check_launches(&route, device);
}

static uint64_t check_nonzero(rng *r, const ndmi_device *device)
{
    drawn_move m = {0};
    ndmi_nonzero_plan plan;
    ndmi_route route;
    const ndmi_operand *mask = add_array(&m, NDM_BOOL, INT64_C(1) << rng_below(r, 36), 0);
    ndmi_plan_nonzero(&plan, add_array(&m, NDM_I64, INT64_C(1) << rng_below(r, 33), 0),
                      add_array(&m, NDM_I64, 1, 0), mask, 0);
    REQUIRE(ndmi_select_nonzero(&route, &plan, NULL) == NDM_OK);
    REQUIRE(route.scratch_bytes <= mask->count / 7 + 2048);
    return check_launches(&route, device);
}

static uint64_t check_dot(rng *r, const ndmi_device *device)
{
    ndmi_dot_plan plan = {.entries = INT64_C(1) << rng_below(r, 32),
                          .heads = rng_between(r, 1, 16),
                          .length = rng_between(r, 0, 256),
                          .cast = {NDM_F32, NDM_F32}};
    ndmi_route route;
    REQUIRE(ndmi_select_dot(&route, &plan, &no_log) == NDM_OK && route.scratch_bytes == 0);
    return check_launches(&route, device);
}

typedef struct scaled_launches {
    const ndmi_device *device;
    uint64_t kernels;
    int64_t values;
} scaled_launches;

static ndm_status check_scaled_launch(void *argument, const ndmi_route *route)
{
    scaled_launches *seen = argument;
    const ndmi_scaled_params *params = &route->scaled;
    int64_t pieces = 1; /* of a line */
    for (int k = 0; k < params->inner.rank; k++)
        pieces *=
            params->inner.axis[k].stride[NDMI_POSITION] ? params->inner.axis[k].extent.value : 1;
    REQUIRE(params->scaling.action != NDMI_QUANTIZE ||
            params->inner.count <= 1 << params->team_shift);
    REQUIRE(params->across_shift + params->team_shift <= params->slot_shift);
    seen->kernels |= check_launches(route, seen->device);
    seen->values += params->inner.count / pieces * (pieces * params->items + params->longer) *
                    params->outer.count;
    return NDM_OK;
}

/* The launches together have each value once. */
static uint64_t check_scaled_cast(rng *r, const ndmi_device *device)
{
    drawn_scaled_cast c;
    ndmi_scale_plan plan;
    ndmi_route route;
    scaled_launches seen = {device};
    draw_scaled_cast(r, &c);
    for (int64_t box = 0; box < ndmi_count_boxes(&c.array); box++) {
        ndmi_plan_box(&plan, &c.array, box);
        if (plan.scaling.action == NDMI_QUANTIZE && !ndmi_team_holds_block(&plan))
            plan.scaling.action = NDMI_QUANTIZE_GIVEN;
        REQUIRE(ndmi_select_scaled(&route, &plan, device, check_scaled_launch, &seen) == NDM_OK);
    }
    REQUIRE(seen.values == c.operand[NDMI_SRC].count);
    return seen.kernels;
}

/* Blocks reach every slab, threads reach every slot, and a slab is worth a block's while. Returns
 * the bytes of all slabs. */
static int64_t check_slabs(const ndmi_launch *launch, const ndmi_slabs *slabs, int64_t unit)
{
    REQUIRE(launch->blocks * NDMI_SLABS_IN_TURN >= slabs->count);
    REQUIRE(launch->threads <= NDMI_THREADS && launch->threads * unit >= NDMI_LEAF_BYTES);
    REQUIRE(launch->threads * NDMI_SLAB_SLOTS >= slabs->slots.count);
    REQUIRE((int64_t)slabs->slots.count * 16 >= slabs->units * unit);
    REQUIRE(slabs->count == 1 || slabs->units * unit >= 4096);
    REQUIRE(slabs->in_stack.value == ndmi_ceil_div(slabs->stack_units, slabs->units));
    return slabs->count / slabs->in_stack.value * slabs->stack_units * unit;
}

/* The tiles cover the matrix, and fit the kernels' shared memory. */
static uint64_t check_inspection(rng *r, const ndmi_device *device)
{
    ndm_view view = {.dtype = (int32_t)rng_between(r, NDM_BOOL, NDM_C128)};
    ndmi_operand a, b;
    ndmi_inspection_plan plan;
    ndmi_route route;
    draw_shape(r, &view, (int)rng_between(r, 1, 6), INT64_C(1) << rng_below(r, 33));
    draw_operand(r, &a, &view, draw_features(r, ALL_FEATURES));
    draw_operand(r, &b, &view, draw_features(r, ALL_FEATURES));
    if (rng_one_in(r, 2))
        ndmi_plan_comparison(&plan, &a, &b, view.dtype);
    else
        ndmi_plan_digest(&plan, &a);
    REQUIRE(ndmi_select_inspection(&route, &plan, device) == NDM_OK);
    int64_t bytes = 0;
    for (int k = 0; k < route.count; k++) {
        const ndmi_inspect_params *params = &route.inspect[k];
        int kernel = route.launch[k].kernel;
        if (kernel == NDMI_CUDA_COMPARE_SLABS || kernel == NDMI_CUDA_DIGEST_SLABS) {
            bytes += check_slabs(&route.launch[k], &params->slabs, params->unit);
            continue;
        }
        int64_t rows = params->tile_rows.value, columns = params->tile_columns.value;
        bool has_runs = kernel == NDMI_CUDA_COMPARE_RUNS || kernel == NDMI_CUDA_DIGEST_RUNS ||
                        kernel == NDMI_CUDA_DIGEST_IN_PLACE;
        int64_t units =
            (has_runs ? params->calc.count * params->down.extent : params->rows) * params->columns;
        if (kernel == NDMI_CUDA_COMPARE_LINES || kernel == NDMI_CUDA_DIGEST_LINES) {
            int64_t items = params->fits32 ? params->calc32.count : params->calc.count;
            int64_t in_line = plan.b ? ndmi_ceil_div(params->line_bytes, 16) : params->line_bytes;
            REQUIRE(route.launch[k].blocks * route.launch[k].threads *
                        (plan.b ? NDMI_COMPARED_PIECES : NDMI_LEAF_BYTES) >=
                    items);
            bytes += items / in_line * params->line_bytes;
            continue;
        }
        if (has_runs) {
            if (params->joins_rows)
                units -= params->calc.count * (NDMI_LEAF_BYTES / params->unit);
            REQUIRE(rows <= (plan.b ? NDMI_COMPARED_ROWS : route.launch[k].threads));
        } else if (plan.b) {
            REQUIRE(rows * columns == (int64_t)NDMI_COMPARE_UNROLL(params->unit) * NDMI_THREADS &&
                    (params->rows == 1 || ndmi_max(rows, columns) <= NDMI_THREADS));
        } else {
            units = params->first_column ? units / params->column_step * columns : units;
            REQUIRE(rows * columns * params->unit <=
                    (int64_t)NDMI_DIGEST_THREADS * NDMI_LEAF_BYTES);
        }
        REQUIRE(route.launch[k].blocks * rows * columns >= units);
        bytes += units * params->unit;
    }
    REQUIRE(bytes == a.count * ndmi_width(view.dtype));
    return check_launches(&route, device);
}

/* Appending 32 tokens to a cache, and combining 32 tokens from 8 experts each. */
static void check_decoding_step(const ndmi_device *device)
{
    static const move_form forms[] = {
        {NDMI_BY_KEYS, 32, 1, 1024, NDM_BF16},
        {NDMI_BY_BAGS, 32, 8, 4096, NDM_BF16, NDM_SUM, NDM_CLEAR, true},
        {NDMI_BY_BAGS, 32, 8, 7168, NDM_BF16, NDM_SUM, NDM_CLEAR, true}};
    for (int k = 0; k < NDMI_LENGTH(forms); k++) {
        drawn_move m;
        ndmi_route route;
        plan_move(&m, forms[k]);
        REQUIRE(ndmi_select_index(&route, &m.plan, device, &no_log) == NDM_OK);
        REQUIRE(route.count == 1 && route.scratch_bytes == 0);
    }
}

/* A third of the plans have some optional kernels off. */
static void check_card(ndmi_device device)
{
    ndmi_tile_memo *memo = ndmi_new_tile_memo();
    uint64_t reached = 0;
    REQUIRE(memo);
    check_decoding_step(&device);
    for (plan_number = 0; plan_number < PLANS; plan_number++) {
        rng r = rng_stream(2, (uint64_t)plan_number);
        device.kernels_off = 0;
        for (int k = 0; k < NDMI_LENGTH(is_optional) && plan_number % 3 == 0; k++)
            device.kernels_off |= (uint64_t)(is_optional[k] && rng_one_in(&r, 3)) << k;
        reached |= check_copy(&r, &device, memo) | check_indexing(&r, &device);
        reached |= check_move(&r, &device);
        reached |= check_nonzero(&r, &device) | check_dot(&r, &device);
        reached |= check_scaled_cast(&r, &device) | check_inspection(&r, &device);
    }
    for (int k = 0; k < NDMI_CUDA_TRANSFER; k++)
        if (!(reached >> k & 1))
            printf("# no plan reached kernel %d of kernel_list.h\n", k);
    REQUIRE(reached == (UINT64_C(1) << NDMI_CUDA_TRANSFER) - 1);
    free(memo);
}

int main(void)
{
    for (int k = 0; k < NDMI_LENGTH(cards); k++) {
        printf("# %s\n", cards[k].name);
        check_card(cards[k].device);
    }
    printf("ok 1 - on %d cards, routes reach every kernel and fit\n1..1\n", NDMI_LENGTH(cards));
    return 0;
}
