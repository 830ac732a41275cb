/* Follows tiled gathers and scatters as kernels/cuda/gather/params.h describes them, with offsets
 * in place of data, at sizes that no other test can afford. Reports in TAP. */
#include "tests/routes/plans.h"

enum { PLANS = 8000, MAX_TO_FOLLOW = 1 << 19 };

static void add_offsets(const ndmi_calculator32 *calc, int64_t item, int64_t offset[NDMI_ROLES])
{
    for (int k = 0; k < calc->rank; k++) {
        int64_t rest = divide(item, calc->axis[k].extent);
        for (int role = 0; role < NDMI_ROLES; role++)
            offset[role] += (item - rest * calc->axis[k].extent.value) * calc->axis[k].stride[role];
        item = rest;
    }
    REQUIRE(item == 0);
}

static uint64_t follow_block(const ndmi_gather_tile_params *params, int64_t block)
{
    int64_t slow = divide(block, params->tiles), first[2], end[2];
    for (int side = 0; side < 2; side++) {
        first[side] = params->size[side].value *
                      (side == params->down_first ? block - slow * params->tiles.value : slow);
        end[side] = ndmi_min(first[side] + params->size[side].value, params->side[side].count);
        REQUIRE(first[side] < end[side]);
    }
    uint64_t sum = 0;
    for (int64_t y = first[1]; y < end[1]; y++) {
        for (int64_t x = first[0]; x < end[0]; x++) {
            int64_t offset[NDMI_ROLES] = {0};
            add_offsets(&params->side[0], x, offset);
            add_offsets(&params->side[1], y, offset);
            sum += fingerprint(offset);
        }
    }
    return sum;
}

static void check_each_element_moves_once(const ndmi_launch *launch, const ndmi_layout *loop)
{
    uint64_t moved = 0, wanted = 0;
    for (int64_t block = 0; block < launch->blocks; block++)
        moved += follow_block(launch->params, block);
    for (int64_t number = 0, count = ndmi_layout_count(loop); number < count; number++) {
        int64_t offset[NDMI_ROLES];
        ndmi_layout_offsets(loop, number, offset);
        wanted += fingerprint(offset);
    }
    REQUIRE(moved == wanted);
}

static int64_t reach_of(const ndmi_calculator32 *calc, int role)
{
    int64_t reach = 0;
    for (int k = 0; k < calc->rank; k++)
        reach += (calc->axis[k].extent.value - 1) * ndmi_abs(calc->axis[k].stride[role]);
    return reach;
}

static void check_offsets(const ndmi_gather_tile_params *params)
{
    const ndmi_index_operands *operands = &params->operands;
    for (int role = 0; role < NDMI_ROLES; role++) {
        int64_t reach = reach_of(&params->side[0], role) + reach_of(&params->side[1], role);
        if (role == (operands->scatters ? NDMI_DST : NDMI_SRC))
            reach += (operands->index.rule.extent - 1) * ndmi_abs(operands->table_stride);
        REQUIRE(reach <= INT32_MAX);
    }
    if (params->indexed_side == NDMI_BOTH_SIDES)
        REQUIRE(!operands->scatters && !operands->index.few_values && params->pitch);
    else
        REQUIRE(reach_of(&params->side[!params->indexed_side], NDMI_INDEX) == 0);
}

static void check_launch(const ndmi_launch *launch, int64_t count)
{
    const ndmi_gather_tile_params *params = launch->params;
    int64_t width = ndmi_width(params->operands.cast.to), across = params->size[0].value,
            down = params->size[1].value;
    REQUIRE((int64_t)params->side[0].count * params->side[1].count == count);
    REQUIRE(launch->blocks == ndmi_ceil_div(params->side[0].count, across) *
                                  ndmi_ceil_div(params->side[1].count, down));
    REQUIRE(params->data_at % 16 == 0 &&
            params->data_at >=
                (across + down) * (params->indexed_side == NDMI_BOTH_SIDES ? 12 : 8));
    REQUIRE(params->data_at + params->pitch * down <= launch->shared_bytes);
    if (params->pitch)
        REQUIRE(params->pitch >= across * width && params->pitch % width == 0);
    else
        REQUIRE(down % (ndmi_max(launch->threads / across, 1) * NDMI_TILE_BATCH(width, false)) ==
                0);
}

typedef enum choice { NO_TILE, STRAIGHT, TRANSPOSING, CHOICES } choice;

static choice choose(ndmi_route *route, const ndmi_index_plan *plan)
{
    REQUIRE(ndmi_select_index(route, plan, &h100, &(ndmi_fault_log){0}) == NDM_OK);
    int kernel = route->launch->kernel;
    if (kernel != NDMI_CUDA_GATHER_TILED && kernel != NDMI_CUDA_SCATTER_TILED)
        return NO_TILE;
    return route->gather_tiled.pitch ? TRANSPOSING : STRAIGHT;
}

/* Selects 5000 rows of 3000, with the result in row-major or in column-major order. */
static choice choose_for_rows(int32_t dtype, int64_t length, bool transposes)
{
    int64_t width = ndmi_width(dtype);
    char *aligned = (char *)(intptr_t)4096; /* NOLINT(performance-no-int-to-ptr) */
    ndmi_operand table = {.data = aligned,
                          .dtype = dtype,
                          .rank = 2,
                          .shape = {3000, length},
                          .strides = {length * width, width}};
    ndmi_operand result = table;
    ndmi_operand index = {
        .data = aligned, .dtype = NDM_I64, .rank = 1, .shape = {5000}, .strides = {8}};
    result.shape[0] = 5000;
    if (transposes) {
        result.strides[0] = width;
        result.strides[1] = 5000 * width;
    }
    ndmi_index_plan plan;
    ndmi_route route;
    plan_indexing(&plan, (ndmi_index_request){NDMI_READ, .index = &index}, &table, &result);
    return choose(&route, &plan);
}

int main(void)
{
    REQUIRE(choose_for_rows(NDM_F16, 304, false) == NO_TILE); /* whole vectors */
    REQUIRE(choose_for_rows(NDM_F16, 301, false) == STRAIGHT);
    REQUIRE(choose_for_rows(NDM_F32, 304, true) == TRANSPOSING);

    int chosen[CHOICES] = {0}, followed = 0;
    for (plan_number = 0; plan_number < PLANS; plan_number++) {
        rng r = rng_stream(1, (uint64_t)plan_number);
        ndmi_index_plan plan;
        ndmi_route route;
        draw_indexing(&r, &plan, rng_one_in(&r, 3) ? NDMI_ASSIGN : NDMI_READ, 15, 32);
        plan.any_order = true; /* so that a scatter is a move alone */
        plan.index[NDMI_DST].rule.mode = NDM_INDEX_SKIP;
        choice kind = choose(&route, &plan);
        chosen[kind]++;
        if (kind == NO_TILE)
            continue;
        ndmi_choose_unit(&plan.loop, &plan.cast,
                         (uintptr_t)plan.dst | (uintptr_t)plan.src |
                             (uint64_t)ndmi_index_of(&plan)->stride);
        int64_t count = ndmi_layout_count(&plan.loop);
        check_launch(route.launch, count);
        check_offsets(&route.gather_tiled);
        if (count <= MAX_TO_FOLLOW) {
            check_each_element_moves_once(route.launch, &plan.loop);
            followed++;
        }
    }
    REQUIRE(chosen[STRAIGHT] > PLANS / 20 && chosen[TRANSPOSING] > PLANS / 20 &&
            followed > PLANS / 50);
    printf(
        "ok 1 - %d straight and %d transposing tiles keep their bounds, and the %d smallest move "
        "each element once\n1..1\n",
        chosen[STRAIGHT], chosen[TRANSPOSING], followed);
    return 0;
}
