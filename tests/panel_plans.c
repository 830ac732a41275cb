/* Checks the panel planner where there is no GPU, and at sizes that no other test can afford.
 * Follows a job as kernels/cuda/index_jobs.h describes it, with offsets in place of data. Reports
 * in TAP. */
#include "backends/cuda/index.h"
#include "src/arith.h"
#include "tests/plans.h"

enum { PLANS = 6000, CACHE_BYTES = 50 << 20, MOST_TO_FOLLOW = 1 << 19 };

typedef struct move {
    ndmi_hop hop;
    ndmi_layout loop;
} move;

/* `values` is the operand that is not the table. */
static void plan_move(move *m, ndmi_index_request request, const ndmi_operand *table,
                      const ndmi_operand *values)
{
    bool reads = request.action == NDMI_READ;
    request.dst = reads ? values : table;
    request.src = reads ? table : values;
    ndmi_indexing io = {request.dst->data, request.src->data, request.index->data,
                        .cast = {table->dtype, table->dtype},
                        .rule = {table->shape[request.axis], request.index->dtype}};
    ndmi_read_plan read = {.io = io};
    ndmi_write_plan write = {.io = io};
    if (reads)
        ndmi_plan_read(&read, &request);
    else
        ndmi_plan_write(&write, &request, true);
    m->loop = reads ? read.layout : write.loop;
    m->hop = ndmi_cuda_start_hop(&(ndmi_cuda_queue){0}.base, &io, &m->loop,
                                 table->strides[request.axis], !reads);
}

static void add_offsets(const ndmi_compact_nest *nest, int64_t item, int64_t offset[NDMI_ROLES])
{
    for (int k = 0; k < nest->rank; k++) {
        int64_t rest = divide(item, nest->axis[k].extent);
        for (int role = 0; role < NDMI_ROLES; role++)
            offset[role] += (item - rest * nest->axis[k].extent.value) * nest->axis[k].stride[role];
        item = rest;
    }
    REQUIRE(item == 0);
}

/* A sum of these stands for a set of elements, in any order. */
static uint64_t fingerprint(const int64_t offset[NDMI_ROLES])
{
    uint64_t hash = 1;
    for (int role = 0; role < NDMI_ROLES; role++)
        hash = scramble(hash + (uint64_t)offset[role]);
    return hash;
}

static uint64_t follow_block(const ndmi_panel_job *job, int64_t block)
{
    int64_t slow = divide(block, job->panels), first[2], end[2];
    for (int side = 0; side < 2; side++) {
        first[side] = job->size[side].value *
                      (side == job->down_first ? block - slow * job->panels.value : slow);
        end[side] = ndmi_min(first[side] + job->size[side].value, job->side[side].count);
        REQUIRE(first[side] < end[side]);
    }
    uint64_t sum = 0;
    for (int64_t y = first[1]; y < end[1]; y++) {
        for (int64_t x = first[0]; x < end[0]; x++) {
            int64_t offset[NDMI_ROLES] = {0};
            add_offsets(&job->side[0], x, offset);
            add_offsets(&job->side[1], y, offset);
            sum += fingerprint(offset);
        }
    }
    return sum;
}

static void check_each_element_moves_once(const ndmi_panel_job *job, const ndmi_layout *loop)
{
    uint64_t moved = 0, wanted = 0;
    for (int64_t block = 0; block < job->blocks; block++)
        moved += follow_block(job, block);
    for (int64_t number = 0, count = ndmi_layout_count(loop); number < count; number++) {
        int64_t offset[NDMI_ROLES];
        ndmi_layout_offsets(loop, number, offset);
        wanted += fingerprint(offset);
    }
    REQUIRE(moved == wanted);
}

static int64_t reach_of(const ndmi_compact_nest *nest, int role)
{
    int64_t reach = 0;
    for (int k = 0; k < nest->rank; k++)
        reach += (nest->axis[k].extent.value - 1) * ndmi_abs(nest->axis[k].stride[role]);
    return reach;
}

static void check_offsets(const ndmi_panel_job *job)
{
    const ndmi_hop *hop = &job->hop;
    for (int role = 0; role < NDMI_ROLES; role++) {
        int64_t reach = reach_of(&job->side[0], role) + reach_of(&job->side[1], role);
        if (role == (hop->writes_table ? NDMI_DST : NDMI_SRC))
            reach += (hop->index.rule.extent - 1) * ndmi_abs(hop->table_stride);
        REQUIRE(reach <= INT32_MAX);
    }
    if (job->indexed_side == NDMI_BOTH_SIDES)
        REQUIRE(!hop->writes_table && !hop->index.few_values);
    else
        REQUIRE(reach_of(&job->side[!job->indexed_side], NDMI_INDEX) == 0);
}

static void check_launch(const ndmi_panel_job *job, int64_t count)
{
    int64_t width = ndmi_width(job->hop.cast.to), across = job->size[0].value,
            down = job->size[1].value;
    bool both = job->indexed_side == NDMI_BOTH_SIDES;
    REQUIRE((int64_t)job->side[0].count * job->side[1].count == count);
    REQUIRE(job->blocks ==
            ndmi_ceil_div(job->side[0].count, across) * ndmi_ceil_div(job->side[1].count, down));
    REQUIRE(job->threads > 0 && job->threads <= NDMI_PANEL_THREADS);
    REQUIRE(ndmi_round_up((across + down) * (both ? 12 : 8), 16) + job->pitch * down <=
            NDMI_SHARED_LIMIT);
    if (job->pitch)
        REQUIRE(job->pitch >= across * width && job->pitch % width == 0);
    else
        REQUIRE(down % (ndmi_max(job->threads / across, 1) * NDMI_PANEL_BATCH(width, both)) == 0);
}

static int draw_features(rng *r, int all)
{
    return rng_one_in(r, 2) ? (rng_one_in(r, 2) ? DENSE : PERMUTED) : rng_below(r, all + 1);
}

static void draw_move(rng *r, move *m)
{
    ndm_view values_view = {.dtype = (int32_t)rng_between(r, NDM_BOOL, NDM_C128)};
    int rank = (int)rng_between(r, 2, 6);
    draw_shape(r, &values_view, rank, INT64_C(1) << rng_between(r, 15, 32));
    bool reads = !rng_one_in(r, 3);
    ndmi_operand table, values, index;
    ndmi_index_request request = {.action = reads ? NDMI_READ : NDMI_ASSIGN, .index = &index};
    request.per_element = rng_one_in(r, 3);
    request.axis = rng_below(r, rank);

    ndm_view table_view = values_view, index_view = values_view;
    int64_t picks = values_view.shape[request.axis];
    table_view.shape[request.axis] = 1 + (4 * picks >> rng_below(r, 10));
    index_view.dtype = rng_one_in(r, 2) ? NDM_I64 : NDM_I32;
    if (!request.per_element) {
        index_view.rank = 1;
        index_view.shape[0] = picks;
    }
    draw_operand(r, &table, &table_view, draw_features(r, reads ? ALL_FEATURES : REPEATED - 1));
    draw_operand(r, &values, &values_view, draw_features(r, reads ? REPEATED - 1 : ALL_FEATURES));
    draw_operand(r, &index, &index_view, draw_features(r, ALL_FEATURES));
    plan_move(m, request, &table, &values);
}

typedef enum choice { NO_PANEL, STRAIGHT, TURNING, CHOICES } choice;

static choice choose(ndmi_panel_job *job, const move *m)
{
    if (!ndmi_cuda_plan_panels(job, &m->hop, &m->loop, CACHE_BYTES))
        return NO_PANEL;
    return job->pitch ? TURNING : STRAIGHT;
}

/* A select of `picks` along axis 1. Strides are in elements. */
typedef struct known_select {
    choice wanted;
    int32_t dtype;
    int64_t picks, table_shape[4], table_strides[4], result_strides[4];
} known_select;

static choice choose_for(const known_select *known)
{
    int64_t width = ndmi_width(known->dtype);
    ndmi_operand table = {.dtype = known->dtype, .rank = 4}, result = table;
    ndmi_operand index = {.dtype = NDM_I64, .rank = 1, .shape = {known->picks}, .strides = {8}};
    for (int k = 0; k < table.rank; k++) {
        table.shape[k] = known->table_shape[k];
        table.strides[k] = known->table_strides[k] * width;
        result.shape[k] = k == 1 ? known->picks : table.shape[k];
        result.strides[k] = known->result_strides[k] * width;
    }
    ndmi_panel_job job;
    move m;
    plan_move(&m, (ndmi_index_request){NDMI_READ, .axis = 1, .index = &index}, &table, &result);
    return choose(&job, &m);
}

static void check_choices(const known_select *selects, size_t count)
{
    for (plan_number = 0; plan_number < (int)count; plan_number++)
        REQUIRE(choose_for(&selects[plan_number]) == selects[plan_number].wanted);
}

/* Both sides start with the same row, and go on along different axes. A turning panel would give
 * the row to its loads, and store parts of sectors. That does not count against a straight one. */
static void check_whole_rows_stay_whole(void)
{
    static const known_select selects[] = {
        {NO_PANEL, NDM_F64, 200, {500, 30, 100, 3}, {9000, 300, 3, 1}, {3, 1500, 300000, 1}},
        {NO_PANEL, NDM_F32, 200, {500, 30, 100, 3}, {9000, 300, 3, 1}, {3, 1500, 300000, 1}},
        {NO_PANEL, NDM_F16, 200, {500, 30, 100, 7}, {21000, 700, 7, 1}, {7, 3500, 700000, 1}},
        {TURNING, NDM_F16, 200, {500, 30, 100, 3}, {9000, 300, 3, 1}, {3, 1500, 300000, 1}},
        {TURNING, NDM_F64, 200, {500, 30, 100, 1}, {3000, 100, 1, 0}, {1, 500, 100000, 0}},
        {STRAIGHT, NDM_F64, 2000, {2, 250, 80, 2}, {2, 320, 4, 1}, {160, 320, 2, 1}}};
    check_choices(selects, sizeof selects / sizeof *selects);
}

/* The table is transposed against a result with gaps. Turning is left out if the cache keeps the
 * sectors that one line of stores needs. Narrow elements then still gain from a straight panel. */
static void check_gaps_from_a_cached_table(void)
{
    static const known_select selects[] = {
        {NO_PANEL, NDM_F32, 1000, {1, 3000, 900, 1}, {0, 900, 1, 0}, {0, 2, 2000, 0}},
        {TURNING, NDM_F32, 1000, {1, 3000, 900, 1}, {0, 900, 1, 0}, {0, 1, 1000, 0}},
        {STRAIGHT, NDM_F16, 1000, {1, 3000, 900, 1}, {0, 900, 1, 0}, {0, 2, 2000, 0}},
        {NO_PANEL, NDM_F32, 400000, {1, 3000, 90, 1}, {0, 90, 1, 0}, {0, 2, 800000, 0}},
        {TURNING, NDM_F32, 400000, {1, 300000, 90, 1}, {0, 90, 1, 0}, {0, 2, 800000, 0}},
        {TURNING, NDM_F16, 400000, {1, 300000, 90, 1}, {0, 90, 1, 0}, {0, 2, 800000, 0}}};
    check_choices(selects, sizeof selects / sizeof *selects);
}

/* A turn would take the result's fastest axes for its loads, or spare them only a few sectors. */
static void check_turns_that_gain_nothing(void)
{
    static const known_select selects[] = {
        {STRAIGHT, NDM_F64, 30, {600, 3, 700, 1}, {2100, 1, 3, 0}, {30, 1, 18000, 0}},
        {STRAIGHT, NDM_F32, 1000, {1, 32, 900, 1}, {0, 900, 1, 0}, {0, 1, 1000, 0}},
        {TURNING, NDM_F32, 1000, {1, 33, 900, 1}, {0, 900, 1, 0}, {0, 1, 1000, 0}},
        {STRAIGHT, NDM_F16, 9000, {2, 600, 97, 2}, {582, 1164, 6, 1}, {1, 4, 36000, 2}}};
    check_choices(selects, sizeof selects / sizeof *selects);
}

/* The picks name each sector of a transposed table once. Only memory's larger units are shared. */
static void check_sparse_picks(void)
{
    static const known_select selects[] = {
        {TURNING, NDM_F64, 500, {4000, 2000, 1, 1}, {2000, 1, 0, 0}, {1, 4000, 0, 0}},
        {NO_PANEL, NDM_F64, 200, {4000, 2000, 1, 1}, {2000, 1, 0, 0}, {1, 4000, 0, 0}},
        {NO_PANEL, NDM_F64, 100, {4000, 400, 1, 1}, {400, 1, 0, 0}, {1, 4000, 0, 0}}};
    check_choices(selects, sizeof selects / sizeof *selects);
}

int main(void)
{
    int chosen[CHOICES] = {0}, followed = 0;
    check_whole_rows_stay_whole();
    check_gaps_from_a_cached_table();
    check_turns_that_gain_nothing();
    check_sparse_picks();
    for (plan_number = 0; plan_number < PLANS; plan_number++) {
        rng r = rng_stream(1, (uint64_t)plan_number);
        ndmi_panel_job job;
        move m;
        draw_move(&r, &m);
        choice kind = choose(&job, &m);
        chosen[kind]++;
        if (kind == NO_PANEL)
            continue;
        int64_t count = ndmi_layout_count(&m.loop);
        check_launch(&job, count);
        check_offsets(&job);
        if (count <= MOST_TO_FOLLOW) {
            check_each_element_moves_once(&job, &m.loop);
            followed++;
        }
    }
    REQUIRE(chosen[STRAIGHT] > PLANS / 20 && chosen[TURNING] > PLANS / 20 && followed > PLANS / 50);
    printf("ok 1 - %d straight and %d turning panels keep their bounds, and the %d smallest move "
           "each element once\n1..1\n",
           chosen[STRAIGHT], chosen[TURNING], followed);
    return 0;
}
