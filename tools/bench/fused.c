/* Prepares, checks and times a fused move. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/oracle.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARRAYS = 8, SAMPLED_ROWS = 1 << 12 };

typedef struct move {
    const bench_case *c;
    op_call mirror; /* what DST and SRC hold at first, on the host; and the entries' shape */
    ndm_view view[2], weight, mask, count;
    ndm_move_parts parts;

    int64_t entries;
    int leading[2];  /* each side's axes before its row */
    int64_t rows[2]; /* that those axes have */
    int64_t *row[2]; /* that each entry names */
    int64_t *spare;  /* on the host, with room for any index, mask or offsets */

    int array_count;
    ndm_view arrays[MAX_ARRAYS]; /* from ndm_alloc */
    int64_t list_bytes;          /* of all that the work reads beside DST and SRC */
} move;

static ndm_view vector_of(void *data, int32_t dtype, int64_t count)
{
    ndm_view vector = bench_host_bytes(data, count);
    vector.dtype = dtype;
    return vector;
}

/* A copy in the context's memory, or NULL. Positions take the case's index dtype. */
static const ndm_view *upload(bench_rig *rig, move *m, ndm_view host)
{
    ndm_view *own = &m->arrays[m->array_count++];
    int32_t dtype = host.dtype == NDM_I64 ? m->mirror.view[INDEX].dtype : host.dtype;
    m->list_bytes += ndm_view_count(&host) * bytes_of(dtype);
    return bench_ok(rig, ndm_alloc(rig->ctx, own, dtype, host.rank, host.shape)) &&
                   bench_copy(rig, *own, host)
               ? own
               : NULL;
}

static bool place_arrays(bench_rig *rig, move *m)
{
    int64_t bytes[OPERANDS];
    /* Once to learn the sizes, and again in case the pool has moved. */
    if (!bench_reserve_random(rig, 1) ||
        !bench_ok(rig, bench_shape_call(m->c, rig->random.data, &m->mirror, bytes)) ||
        !bench_reserve_random(rig, bytes[bytes[SRC] > bytes[DST] ? SRC : DST]) ||
        !bench_reserve_own(rig, DST, bytes[DST]) ||
        !bench_ok(rig, bench_shape_call(m->c, rig->random.data, &m->mirror, bytes)))
        return false;
    ndm_view own[2] = {bench_own_bytes(rig, rig->own[DST].data, bytes[DST]),
                       bench_own_bytes(rig, rig->own[SRC].data, bytes[DST])};
    for (int side = DST; side <= SRC; side++) {
        m->view[side] = m->mirror.view[side];
        m->view[side].data = own[m->c->move.in_place ? DST : side].data;
        m->view[side].memory = own[side].memory;
        m->view[side].device = own[side].device;
    }
    return bench_copy(rig, own[DST], own[SRC]);
}

static void count_rows(move *m)
{
    const bench_move *recipe = &m->c->move;
    m->entries = ndm_view_count(&m->mirror.view[INDEX]);
    for (int side = DST; side <= SRC; side++) {
        m->leading[side] = recipe->indices[side] ? recipe->indices[side]
                           : recipe->entries     ? 1
                                                 : m->mirror.view[INDEX].rank;
        m->rows[side] = 1;
        for (int k = 0; k < m->leading[side]; k++)
            m->rows[side] *= m->view[side].shape[k];
    }
}

/* The source takes the second half of a draw, so that the two sides differ. In a draw without
 * repeats they then have no row in common, if there are enough rows. */
static void draw_rows(move *m, int side)
{
    bool is_drawn = m->c->move.indices[side] || (side == DST && m->c->move.entries == BY_OFFSETS);
    bench_pattern pattern = side == SRC && m->c->pattern == ZIPF ? UNIFORM : m->c->pattern;
    if (is_drawn)
        bench_draw_index(&(bench_draw){pattern, NDM_I64, (side + 1) * m->entries, m->rows[side]},
                         m->spare);
    for (int64_t e = 0, bag = m->entries / m->rows[side]; e < m->entries; e++)
        m->row[side][e] = is_drawn ? m->spare[side * m->entries + e] : e / bag;
}

static bool upload_indices(bench_rig *rig, move *m, int side, const ndm_view **indices)
{
    ndm_view index = m->mirror.view[INDEX];
    index.data = m->spare;
    index.dtype = NDM_I64;
    int64_t faster = m->rows[side];
    for (int k = 0; k < m->c->move.indices[side]; k++) {
        faster /= m->view[side].shape[k];
#pragma omp parallel for
        for (int64_t e = 0; e < m->entries; e++)
            m->spare[e] = m->row[side][e] / faster % m->view[side].shape[k];
        if (!(indices[k] = upload(rig, m, index)))
            return false;
    }
    return true;
}

/* Sorts the destination's rows. */
static bool upload_offsets(bench_rig *rig, move *m)
{
    int64_t *offsets = memset(m->spare, 0, (size_t)(m->rows[DST] + 1) * sizeof *offsets);
    for (int64_t e = 0; e < m->entries; e++)
        offsets[m->row[DST][e] + 1]++;
    for (int64_t row = 0; row < m->rows[DST]; row++) {
        offsets[row + 1] += offsets[row];
        for (int64_t e = offsets[row]; e < offsets[row + 1]; e++)
            m->row[DST][e] = row;
    }
    return (m->parts.offsets = upload(rig, m, vector_of(offsets, NDM_I64, m->rows[DST] + 1)));
}

static bool group(bench_rig *rig, move *m)
{
    const ndm_view *index = m->parts.dst_index[0];
    m->parts.dst_index[0] = NULL;
    m->list_bytes -= m->entries * bytes_of(index->dtype);
    return (m->parts.order = upload(rig, m, vector_of(m->spare, NDM_I64, m->entries))) &&
           (m->parts.offsets = upload(rig, m, vector_of(m->spare, NDM_I64, m->rows[DST] + 1))) &&
           bench_ok(rig, ndm_group(rig->ctx, m->parts.order, m->parts.offsets, index, NULL));
}

/* Sorts the source's rows. Their positions are the work's own, so the floor leaves them out. */
static bool upload_mask(bench_rig *rig, move *m)
{
    char *mask = memset(m->spare, 0, (size_t)m->rows[SRC]);
    for (int64_t e = 0; e < m->entries; e++)
        mask[m->row[SRC][e]] = true;
    for (int64_t row = 0, e = 0; row < m->rows[SRC]; row++)
        if (mask[row])
            m->row[SRC][e++] = row;
    if (!upload(rig, m, vector_of(mask, NDM_BOOL, m->rows[SRC])) ||
        !upload(rig, m, vector_of(mask, NDM_I32, 1)) ||
        !upload(rig, m, vector_of(mask, NDM_I32, m->entries)))
        return false;
    m->mask = m->arrays[0];
    m->count = m->arrays[1];
    m->parts.src_index[0] = &m->arrays[2];
    m->list_bytes = m->rows[SRC];
    return true;
}

static bool upload_weight(bench_rig *rig, move *m)
{
    m->weight = m->mirror.view[INDEX];
    m->weight.dtype = NDM_F32;
    for (int k = m->leading[DST]; k < m->view[DST].rank; k++)
        m->weight.shape[m->weight.rank++] = 1;
    return (m->parts.weight = upload(rig, m, m->weight));
}

static bool prepare(bench_rig *rig, move *m)
{
    const bench_move *recipe = &m->c->move;
    if (!place_arrays(rig, m))
        return false;
    count_rows(m);
    m->row[DST] = malloc((size_t)(4 * m->entries + m->rows[DST] + 1) * sizeof(int64_t));
    if (!m->row[DST])
        return BENCH_FAIL(rig, "out of host memory for the indices");
    m->row[SRC] = m->row[DST] + m->entries;
    m->spare = m->row[SRC] + m->entries;
    draw_rows(m, DST);
    draw_rows(m, SRC);
    m->parts.reduction = recipe->reduction;
    if (recipe->entries == MASKED)
        return upload_mask(rig, m);
    return upload_indices(rig, m, DST, m->parts.dst_index) &&
           upload_indices(rig, m, SRC, m->parts.src_index) &&
           (recipe->entries != BY_OFFSETS || upload_offsets(rig, m)) &&
           (recipe->entries != GROUPED || group(rig, m)) &&
           (!recipe->weighted || upload_weight(rig, m));
}

static bool make_move(bench_rig *rig, const void *argument)
{
    const move *m = argument;
    ndm_options async = {.flags = NDM_ASYNC};
    if (m->c->move.entries == MASKED &&
        !bench_ok(rig, ndm_nonzero(rig->ctx, m->parts.src_index[0], &m->count, &m->mask, &async)))
        return false;
    async.start = m->c->move.start;
    return bench_ok(rig, ndm_move(rig->ctx, &m->view[DST], &m->view[SRC], &m->parts, &async));
}

/* One element, the first or the last, of every step-th row along the first axis. */
static bool sample(bench_rig *rig, ndm_view *view, int leading, int64_t corner, int64_t step)
{
    while (view->rank > leading)
        if (!bench_ok(rig, ndm_view_select(view, view, leading, corner)))
            return false;
    return bench_ok(rig, ndm_view_slice(view, view, 0, 0, NDM_OPEN_END, step));
}

/* Applies the entries that name a sampled row to `want`, which is dense. */
static void apply_to_sample(const move *m, const ndm_view *want, const ndm_view *src, int64_t step,
                            oracle_total *totals)
{
    const bench_move *recipe = &m->c->move;
    reduction_rule rule = {m->c->to, m->c->from, recipe->weighted ? NDM_F32 : 0, recipe->reduction,
                           .options.start = recipe->start};
    int64_t faster = m->rows[DST] / m->view[DST].shape[0], width = bytes_of(want->dtype);
    for (int64_t e = 0; e < m->entries; e++) {
        int64_t first = m->row[DST][e] / faster;
        int64_t k = first / step * faster + m->row[DST][e] % faster;
        if (first % step == 0)
            oracle_apply(&rule, &totals[k], (char *)want->data + k * width,
                         (char *)src->data + m->row[SRC][e] * src->strides[0] * width,
                         recipe->weighted ? (char *)((float *)m->weight.data + e) : NULL);
    }
    for (int64_t k = 0; k < ndm_view_count(want); k++) {
        oracle_finish(&rule, &totals[k]);
        if (totals[k].values == 0 && recipe->start == NDM_CLEAR)
            memset((char *)want->data + k * width, 0, (size_t)width);
    }
}

static bool check_corner(bench_rig *rig, const move *m, int64_t corner)
{
    ndm_view result = m->view[DST], before = m->mirror.view[DST], src = m->mirror.view[SRC], want;
    int64_t step = (m->rows[DST] / SAMPLED_ROWS) | 1;
    if (!sample(rig, &result, m->leading[DST], corner, step) ||
        !sample(rig, &before, m->leading[DST], corner, step) ||
        !sample(rig, &src, m->leading[SRC], corner, 1))
        return false;
    size_t count = (size_t)ndm_view_count(&result);
    oracle_total *totals = calloc(count, sizeof *totals + ndm_dtype_size(result.dtype));
    if (!totals)
        return BENCH_FAIL(rig, "out of host memory for the check");
    bool right = bench_ok(rig, ndm_view_wrap(&want, totals + count, result.dtype, result.rank,
                                             result.shape, NDM_ROW_MAJOR)) &&
                 bench_copy(rig, want, before);
    if (right) {
        apply_to_sample(m, &want, &src, step, totals);
        right = bench_compare(rig, &result, &want);
    }
    free(totals);
    return right;
}

/* The rows named count, and each brings in at least a sector of memory. */
static double touched_bytes(const move *m, int side)
{
    enum { SECTOR = 32 };
    double whole = (double)(ndm_view_count(&m->view[side]) * bytes_of(m->view[side].dtype));
    bench_draw draw = {m->c->pattern == UNIQUE ? UNIQUE : UNIFORM, NDM_I64, m->entries,
                       m->rows[side]};
    return m->c->move.indices[side] ? fmin(whole, bench_distinct_targets(&draw) *
                                                      fmax(whole / (double)draw.extent, SECTOR))
                                    : whole;
}

bool bench_measure_move(bench_rig *rig, const bench_case *c, bench_result *result)
{
    move m = {c};
    bool measured = prepare(rig, &m) && bench_first_step(rig, make_move, &m, &result->kernel) &&
                    check_corner(rig, &m, 0) && check_corner(rig, &m, -1) &&
                    bench_time_case(rig, c, make_move, &m, &result->us);
    int passes = c->move.reduction && c->move.start == NDM_INCLUDE_SELF ? 2 : 1;
    if (measured)
        result->bytes =
            m.list_bytes + llround(touched_bytes(&m, SRC) + passes * touched_bytes(&m, DST));
    for (int k = 0; k < m.array_count; k++)
        ndm_free(rig->ctx, &m.arrays[k]);
    free(m.row[DST]);
    return measured;
}
