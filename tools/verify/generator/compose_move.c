/* Fused moves with any of their parts, and the calls that make positions for them. */
#include "tools/verify/generator/compose.h"
#include "tools/verify/oracle/box.h"

#include <stdlib.h>
#include <string.h>

/* A move's operands by part, before those that it has are numbered. */
typedef struct draft {
    op_call *call;
    ndm_view view[MOVE_PARTS], entries, row;
    int64_t rows; /* about so many in a table */
} draft;

static ndm_view *add_part(draft *d, int part, int32_t dtype)
{
    d->call->parts |= 1U << part;
    d->view[part].dtype = dtype;
    return &d->view[part];
}

static void append_shape(ndm_view *view, const ndm_view *more)
{
    memcpy(view->shape + view->rank, more->shape, (size_t)more->rank * sizeof *more->shape);
    view->rank += more->rank;
}

/* Mostly one that can hold the positions of a large case. */
static int32_t draw_integer_dtype(rng *r)
{
    return (int32_t)rng_between(r, rng_one_in(r, 8) ? NDM_I8 : NDM_I16, NDM_U64);
}

static int32_t draw_position_dtype(rng *r) { return rng_one_in(r, 2) ? NDM_I32 : NDM_I64; }

static void draw_sizes(rng *r, draft *d, case_size size, bool has_offsets, int scale)
{
    int64_t entries = size == SMALL
                          ? rng_between(r, 1, (rng_one_in(r, 4) ? 250 : 24) * (int64_t)scale)
                          : rng_between(r, size == MEDIUM ? 260 : 20,
                                        (size == MEDIUM ? 1500 : 400) * (int64_t)scale);
    if (size == SEGMENTS)
        entries = rng_between(r, 1000, 5000);
    draw_shape(r, &d->entries, has_offsets ? 1 : (int)rng_between(r, size != SMALL, 3), entries);
    int row_rank = rng_below(r, size == SMALL ? 4 : 3);
    draw_shape(r, &d->row, row_rank, rng_between(r, 1, size == SMALL ? 12 : 8));
    if (size == LONG_ROWS) { /* whole vectors, in one line or in two */
        d->row = (ndm_view){.rank = 1 + rng_one_in(r, 4), .shape = {2}};
        d->row.shape[d->row.rank - 1] = 8 * rng_between(r, 1, rng_one_in(r, 6) ? 40 : 4);
    }
    ndm_view *emptied = rng_one_in(r, 2) ? &d->entries : &d->row;
    if (size == SMALL && emptied->rank > 0 && rng_one_in(r, 16))
        emptied->shape[rng_below(r, emptied->rank)] = 0;
    d->rows = rng_one_in(r, 3) ? rng_between(r, 1, 4) : rng_between(r, 1, entries);
}

/* Gives a side its indices and its leading axes. With `is_first`, its first index has all of E. */
static void draw_side(rng *r, draft *d, int first_part, ndm_view *array, bool is_first)
{
    int count =
            rng_one_in(r, 2) ? 1 : (int)rng_between(r, 2, rng_one_in(r, 8) ? NDM_MAX_INDICES : 3),
        rank = 0;
    for (int part = first_part; part < first_part + count; part++) {
        ndm_view *index = add_part(d, part, draw_integer_dtype(r));
        append_shape(index, &d->entries);
        if (!(is_first && part == first_part) && rng_one_in(r, 4)) {
            draw_broadcast_shape(r, index);
            for (; index->rank > d->entries.rank;
                 index->rank--) /* extra leading 1s would enlarge E */
                memmove(index->shape, index->shape + 1, (size_t)index->rank * sizeof *index->shape);
        }
        d->call->axes[part] = rng_one_in(r, 4) ? rng_below(r, 4) : 0;
        rank += d->call->axes[part] ? d->call->axes[part] : 1;
    }
    draw_shape(r, array, rank, d->rows * rng_between(r, 1, 3));
    if (rng_one_in(r, 60))
        array->shape[rng_below(r, rank)] = 0;
}

static void draw_source(rng *r, draft *d, bool has_indices, bool has_offsets)
{
    ndm_view *src = &d->view[MOVE_SRC], row = d->row;
    if (has_indices)
        draw_side(r, d, MOVE_SRC_INDEX, src, !(d->call->parts >> MOVE_DST_INDEX & 1));
    else
        append_shape(src, &d->entries);
    bool broadcasts = rng_one_in(r, 6);
    if (broadcasts && (has_indices || has_offsets))
        draw_broadcast_shape(r, &row);
    append_shape(src, &row);
    if (broadcasts && !has_indices && !has_offsets)
        draw_broadcast_shape(r, src);
}

static void draw_weight(rng *r, draft *d)
{
    ndm_view *weight = add_part(d, MOVE_WEIGHT,
                                rng_one_in(r, 4) ? (int32_t)rng_between(r, NDM_BOOL, NDM_C128)
                                                 : NDM_BF16 + rng_below(r, 3));
    if (rng_one_in(r, 8))
        return;
    bool by_entry = !rng_one_in(r, 3);
    append_shape(weight, &d->entries);
    append_shape(weight, &d->row);
    for (int k = 0; k < weight->rank; k++)
        if (by_entry ? k >= d->entries.rank : rng_one_in(r, 2))
            weight->shape[k] = 1;
}

static void draw_parts(rng *r, draft *d, const case_kind *kind, int scale)
{
    enum { BY_INDICES, BY_OFFSETS, BY_BAGS, WAYS };
    op_call *call = d->call;
    ndm_view *dst = add_part(d, MOVE_DST, call->view[DST].dtype);
    const dtype_facts *type = facts_of(dst->dtype);
    bool is_real_float = type->class == CLASS_FLOAT && type->parts == 1;
    bool is_plain = kind->size == SEGMENTS;
    int way = is_plain ? BY_OFFSETS : rng_below(r, WAYS);
    bool has_src_indices = !is_plain && (way == BY_BAGS ? !rng_one_in(r, 20) : rng_one_in(r, 2));
    if (type->class != CLASS_STORAGE && (is_plain || !rng_one_in(r, 3)))
        call->reduction =
            type->parts == 2 || rng_one_in(r, 4)
                ? NDM_SUM
                : (int32_t)rng_between(r, NDM_SUM, is_real_float ? NDM_MEAN : NDM_MAX);
    call->options.start = rng_below(r, NDM_CLEAR + 1);
    add_part(d, MOVE_SRC, call->view[SRC].dtype);
    draw_sizes(r, d, kind->size, way == BY_OFFSETS, scale);
    if (way == BY_BAGS && !has_src_indices)
        d->entries.rank = 0;

    if (way == BY_INDICES) {
        draw_side(r, d, MOVE_DST_INDEX, dst, true);
    } else if (way == BY_OFFSETS) {
        dst->shape[dst->rank++] = d->rows - rng_one_in(r, 30);
        *add_part(d, MOVE_OFFSETS, 0) =
            (ndm_view){.dtype = draw_integer_dtype(r), .rank = 1, .shape = {dst->shape[0] + 1}};
        if (rng_one_in(r, 2))
            append_shape(add_part(d, MOVE_ORDER, draw_integer_dtype(r)), &d->entries);
    } else {
        append_shape(dst, &d->entries);
        for (int k = 0; k < dst->rank && call->reduction; k++)
            dst->shape[k] = rng_one_in(r, 2) ? 1 : dst->shape[k];
    }
    append_shape(dst, &d->row);
    draw_source(r, d, has_src_indices, way == BY_OFFSETS);
    if (is_plain)
        return;
    if (is_real_float && rng_one_in(r, 2))
        draw_weight(r, d);
    if (d->entries.rank > 0 && rng_one_in(r, 4))
        add_part(d, MOVE_COUNT, draw_integer_dtype(r));
    if ((call->reduction == NDM_MIN || call->reduction == NDM_MAX) && !rng_one_in(r, 3))
        append_shape(add_part(d, MOVE_ARG, draw_position_dtype(r)), dst);
}

static void lay_out_part(rng *r, test_case *c, const case_kind *kind, int part)
{
    int operand = move_operand(&c->call, part);
    bool overlaps =
        kind->overlapping && part != MOVE_ARG && (part == MOVE_SRC || rng_one_in(r, 12));
    /* Offsets that share their bytes would mostly be bad. */
    int features =
        rng_one_in(r, 2)
            ? DENSE
            : rng_below(r, part == MOVE_ARG || part == MOVE_OFFSETS ? REPEATED : ALL_FEATURES + 1);
    if (part == MOVE_DST)
        lay_after(r, c, operand, DST, kind->dst_features);
    else if (overlaps)
        lay_over(r, c, operand, DST, part == MOVE_SRC ? kind->src_features : features);
    else if (part == MOVE_SRC)
        lay_after(r, c, operand, SRC, kind->src_features);
    else
        lay_after(r, c, operand, rng_one_in(r, 2) ? INDEX : rng_below(r, OPERANDS), features);
}

bool compose_move(rng *r, test_case *c, const case_kind *kind, int scale)
{
    draft d = {&c->call};
    if (!(c->call.boxes = calloc(MOVE_PARTS, sizeof *c->call.boxes)))
        return false;
    draw_parts(r, &d, kind, scale);
    c->buffer[kind->overlapping ? DST : rng_below(r, SRC + 1)].on_host = false;
    for (int part = 0; part < MOVE_PARTS; part++) {
        if (move_view(&c->call, part)) {
            *move_view(&c->call, part) = d.view[part];
            lay_out_part(r, c, kind, part);
        }
    }
    return true;
}

static void write_integer(const ndm_view *vector, int64_t k, int64_t value)
{
    write_bits(element_at(vector, &k, 1), bytes_of(vector->dtype), (uint64_t)value);
}

/* Some rows are empty, one may be long, and some entries may lie outside all rows. */
static void draw_offsets(rng *r, const ndm_view *offsets, int64_t entries, int64_t base)
{
    int64_t rows = offsets->shape[0] - 1, long_row = rng_between(r, 0, 2 * rows),
            offset = rng_one_in(r, 4) ? entries / 8 : 0;
    for (int64_t k = 0; k <= rows; k++) {
        write_integer(offsets, k, base + offset);
        int64_t left = entries - offset;
        offset += k == long_row ? left * 3 / 4
                                : rng_between(r, 0, k < rows - 1 ? 2 * left / (rows - k) : left);
        offset = k == rows - 1 && rng_one_in(r, 2) ? entries : offset;
    }
    if (rng_one_in(r, 10)) {
        int64_t place = rng_between(r, 0, rows);
        write_integer(offsets, place, rng_between(r, -1, entries + 2));
    }
}

static const ndm_view *first_index(const op_call *call)
{
    return move_view(call, move_view(call, MOVE_DST_INDEX) ? MOVE_DST_INDEX : MOVE_SRC_INDEX);
}

void draw_move_values(rng *r, const test_case *c)
{
    op_call call = case_own_call(c);
    const ndm_view *view = NULL,
                   *entries = first_index(&call) ? first_index(&call) : move_view(&call, MOVE_SRC);
    int64_t first_extent = entries->rank ? entries->shape[0] : 1;
    term_recipe recipe = {call.reduction, call.view[DST].dtype};
    for (int part = MOVE_DST; part <= MOVE_WEIGHT; part++)
        if ((view = move_view(&call, part)))
            draw_each_value(r, view, recipe);
    /* With many indices, one that is bad would waste most cases. */
    ndm_options clean = {.index_mode = NDM_INDEX_STRICT, .index_base = call.options.index_base};
    for (int part = MOVE_DST_INDEX, axis = 0; part < MOVE_PARTS; part++) {
        const ndm_view *array = move_view(&call, part < MOVE_SRC_INDEX ? MOVE_DST : MOVE_SRC);
        int64_t extent = 1;
        axis = part == MOVE_SRC_INDEX ? 0 : axis;
        if (!(view = move_view(&call, part)))
            continue;
        for (int k = 0; k == 0 || k < call.axes[part]; k++)
            extent *= array->shape[axis++];
        index_pattern pattern = (index_pattern)rng_below(r, PATTERNS);
        draw_indices(r, view, extent, pattern, rng_one_in(r, 2) ? &call.options : &clean);
    }
    if ((view = move_view(&call, MOVE_OFFSETS)))
        draw_offsets(r, view, first_extent, call.options.index_base);
    if ((view = move_view(&call, MOVE_ORDER)))
        draw_indices(r, view, first_extent, rng_one_in(r, 4) ? UNIFORM : DISTINCT, &clean);
    if ((view = move_view(&call, MOVE_COUNT)))
        write_integer(view, 0, rng_between(r, -1, first_extent + 1));
}

void compose_positions(rng *r, test_case *c, int scale)
{
    ndm_view *view = c->call.view, *input = &view[INPUT];
    bool groups = c->call.kind == OP_GROUP;
    int rank = rng_below(r, 5);
    input->dtype = groups ? draw_integer_dtype(r) : view[DST].dtype;
    draw_shape(r, input, rank,
               rng_between(r, 1, (rng_one_in(r, 4) ? 30000 : 300) * (int64_t)scale));
    if (rank > 0 && rng_one_in(r, 16))
        input->shape[rng_below(r, rank)] = 0;
    int64_t count = count_of(input), most = rng_one_in(r, 2) ? 8 : 2 * count + 2;
    view[POSITIONS] = (ndm_view){.dtype = draw_position_dtype(r), .rank = 1};
    view[POSITIONS].shape[0] = groups ? count : rng_between(r, 0, count + 2);
    view[TOTALS] = (ndm_view){.dtype = draw_position_dtype(r), .rank = groups};
    view[TOTALS].shape[0] = rng_between(r, 1, most);
    int buffer = rng_one_in(r, 2) ? DST : SRC;
    bool overlaps = rng_one_in(r, 12);
    c->buffer[rng_one_in(r, 2) || overlaps ? DST : INDEX].on_host = false;
    lay_after(r, c, POSITIONS, DST, ANY_FEATURES);
    lay_after(r, c, TOTALS, buffer, ANY_FEATURES);
    (overlaps ? lay_over : lay_after)(r, c, INPUT, overlaps ? DST : INDEX, ANY_FEATURES);
}

void draw_position_values(rng *r, const op_call *call)
{
    const ndm_view *input = &call->view[INPUT];
    if (call->kind == OP_GROUP) {
        draw_indices(r, input, call->view[TOTALS].shape[0] - 1,
                     (index_pattern)rng_below(r, PATTERNS), &call->options);
        return;
    }
    /* Each part is zero, a single bit such as a float's sign, or random. */
    const dtype_facts *type = facts_of(input->dtype);
    int zeros = 1 + rng_below(r, 8);
    box b = box_of(input);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b)) {
        for (int at = 0; at < bytes_of(input->dtype); at += type->part_bytes) {
            uint64_t bits = rng_bits(r), sign = UINT64_C(1) << (8 * type->part_bytes - 1);
            uint64_t kinds[] = {bits, 1, sign, 0};
            int kind = rng_below(r, 3 + zeros);
            write_bits(element_at(input, b.at, b.rank) + at, type->part_bytes,
                       kinds[kind < 3 ? kind : 3]);
        }
    }
}
