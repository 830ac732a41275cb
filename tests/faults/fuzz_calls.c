/* Calls of all operations. One that fits the arena runs, and is held to the oracle. Any other goes
 * through the checks and the planner, and then to a backend that does nothing. */
#include "src/runtime/context.h"
#include "tests/faults/fuzz.h"
#include "tools/verify/oracle/blocks.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_BOXES = 96, MAX_STEPS = 1 << 13, MAX_SCRATCH = 1 << 20 };

static void append(ndm_view *view, const int64_t *shape, int count)
{
    for (int k = 0; k < count && view->rank < NDM_MAX_RANK; k++)
        view->shape[view->rank++] = shape[k];
}

static ndm_view choose_like(input *in, const ndm_view *model)
{
    ndm_view view = {.dtype = choose(in, 2) ? choose_dtype(in) : model->dtype};
    append(&view, model->shape, model->rank);
    if (view.rank > 0 && rarely(in))
        view.shape[choose(in, view.rank)] = 1;
    choose_layout(in, &view);
    return view;
}

/* A few of its elements get values, since few bytes of the arena make a good index. */
static void lay_out_index(input *in, ndm_view *index)
{
    index->dtype = NDM_I8 + choose(in, NDM_U64 - NDM_I8 + 1);
    choose_layout(in, index);
    if (!is_well_formed(index) || !stays_in_arena(index) || extent_product(index) > MAX_STEPS)
        return;
    box b = box_of(index);
    for (int left = count_of(index) ? choose(in, 16) : 0; left > 0; left--, box_step(&b))
        write_bits(element_at(index, b.at, b.rank), bytes_of(index->dtype),
                   (uint64_t)choose_number(in));
}

static void compose_indexing(input *in, op_call *call)
{
    bool reads = op_reads_table(call->kind), per_element = op_per_element(call->kind);
    ndm_view table = choose_view(in), *index = &call->view[INDEX], rows = {.dtype = table.dtype};
    int axis = table.rank ? choose(in, table.rank) : 0;
    index->rank = per_element ? table.rank : choose_rank(in);
    choose_extents(in, index->rank, index->shape);
    for (int k = 0; per_element && k < table.rank; k++)
        if (k != axis && index->shape[k] > table.shape[k])
            index->shape[k] = table.shape[k];
    lay_out_index(in, index);
    append(&rows, table.shape, per_element ? 0 : axis);
    append(&rows, index->shape, index->rank);
    append(&rows, table.shape + axis + 1, per_element ? 0 : table.rank - axis - 1);
    call->view[reads ? SRC : DST] = table;
    call->view[reads ? DST : SRC] = choose_like(in, &rows);
    call->axis = rarely(in) ? (int32_t)choose_number(in) : axis;
    call->reduction = rarely(in) ? (int32_t)choose_number(in) : NDM_SUM + choose(in, NDM_MEAN);
    call->options.start = op_takes_reduction(call->kind) && choose(in, 2);
}

static ndm_view *add_part(op_call *call, int part, int32_t rank, const int64_t *shape)
{
    call->parts |= 1U << part;
    ndm_view *view = move_view(call, part);
    *view = (ndm_view){0};
    append(view, shape, rank);
    return view;
}

/* Mostly in order, as few bytes of the arena would be. */
static void lay_out_offsets(input *in, ndm_view *offsets, int32_t base)
{
    lay_out_index(in, offsets);
    if (rarely(in) || !is_well_formed(offsets) || !stays_in_arena(offsets) ||
        extent_product(offsets) > MAX_STEPS)
        return;
    box b = box_of(offsets);
    for (int64_t left = count_of(offsets), offset = base; left > 0; left--, box_step(&b))
        write_bits(element_at(offsets, b.at, b.rank), bytes_of(offsets->dtype),
                   (uint64_t)(offset += choose(in, 3)));
}

/* A side's array: an axis for each that its indices stand for, or else `leading`; then the row. */
static ndm_view compose_side(input *in, int axes, const ndm_view *leading, const ndm_view *row)
{
    ndm_view array = {.dtype = row->dtype, .rank = axes};
    choose_extents(in, axes, array.shape);
    append(&array, leading->shape, axes ? 0 : leading->rank);
    append(&array, row->shape, row->rank);
    return choose_like(in, &array);
}

/* Parts are added in the order in which they are numbered. */
static void compose_move(input *in, op_call *call)
{
    static ndm_view operands[MOVE_PARTS];
    int has = choose(in, 256), indices[2], axes[2] = {0};
    bool by_offsets = (has & 3) == 3;
    ndm_view row = choose_view(in), entries = {.rank = by_offsets ? 1 : choose(in, 3)};
    choose_extents(in, entries.rank, entries.shape);
    for (int side = DST; side <= SRC; side++) {
        indices[side] = rarely(in) ? choose(in, NDM_MAX_INDICES + 1)
                                   : choose(in, by_offsets && side == DST ? 1 : 3);
        for (int k = 0; k < indices[side]; k++)
            axes[side] += call->axes[MOVE_DST_INDEX + side * NDM_MAX_INDICES + k] = 1 + rarely(in);
    }
    entries.rank *= by_offsets || indices[DST] || indices[SRC];
    call->boxes = operands;
    call->reduction = rarely(in) ? (int32_t)choose_number(in) : choose(in, NDM_MEAN + 1);
    call->options.start = choose(in, NDM_CLEAR + 1);
    ndm_view dst = compose_side(in, axes[DST] + by_offsets, &entries, &row);
    *add_part(call, MOVE_DST, 0, NULL) = dst;
    if (has & 4 && (call->reduction == NDM_MIN || call->reduction == NDM_MAX)) {
        ndm_view *arg = add_part(call, MOVE_ARG, dst.rank, dst.shape);
        arg->dtype = choose(in, 2) ? NDM_I32 : NDM_I64;
        choose_layout(in, arg);
    }
    *add_part(call, MOVE_SRC, 0, NULL) = compose_side(in, axes[SRC], &entries, &row);
    if ((has & 24) == 24)
        *add_part(call, MOVE_WEIGHT, 0, NULL) = compose_side(in, 0, &entries, &row);
    if (by_offsets) {
        int64_t length = (int64_t)((uint64_t)dst.shape[0] + 1);
        lay_out_offsets(in, add_part(call, MOVE_OFFSETS, 1, &length), call->options.index_base);
    }
    if (by_offsets && has & 32)
        lay_out_index(in, add_part(call, MOVE_ORDER, 1, entries.shape));
    if (has >> 6 == 3)
        lay_out_index(in, add_part(call, MOVE_COUNT, 0, NULL));
    for (int side = DST; side <= SRC; side++)
        for (int k = 0; k < indices[side]; k++)
            lay_out_index(in, add_part(call, MOVE_DST_INDEX + side * NDM_MAX_INDICES + k,
                                       entries.rank, entries.shape));
}

static void compose_positions(input *in, op_call *call)
{
    bool groups = call->kind == OP_GROUP;
    ndm_view *listed = &call->view[INPUT];
    *listed = choose_view(in);
    if (groups)
        lay_out_index(in, listed);
    for (int k = POSITIONS; k <= TOTALS; k++) {
        call->view[k] = (ndm_view){.dtype = choose(in, 2) ? NDM_I32 : NDM_I64,
                                   .rank = groups || k == POSITIONS};
        choose_extents(in, 1, call->view[k].shape);
        if (groups && k == POSITIONS && is_well_formed(listed) && stays_in_arena(listed) &&
            extent_product(listed) <= MAX_STEPS)
            call->view[k].shape[0] = count_of(listed);
        choose_layout(in, &call->view[k]);
    }
}

static void compose_dot(input *in, op_call *call)
{
    enum { ENTRIES, HEADS, LENGTH, ROWS };
    int64_t n[NDM_MAX_RANK];
    int32_t dtype = NDM_F16 + choose(in, 4), rank = 2 + choose(in, 2);
    choose_extents(in, ROWS + 2, n);
    call->view[DST] = (ndm_view){.dtype = dtype, .rank = rank - 1, .shape = {n[ENTRIES], n[HEADS]}};
    choose_layout(in, &call->view[DST]);
    for (int side = 0; side < 2; side++) {
        ndm_view *rows = &call->view[DOT_A + side], *index = &call->view[DOT_A_INDEX + side];
        *rows = (ndm_view){.dtype = dtype, .rank = rank, .shape = {n[ROWS + side], n[HEADS]}};
        rows->shape[rank - 1] = n[LENGTH];
        choose_layout(in, rows);
        *index = (ndm_view){.rank = 1, .shape = {n[ENTRIES]}};
        lay_out_index(in, index);
    }
}

/* Mostly one of these. */
static int32_t choose_among(input *in, const int32_t *dtypes, int count)
{
    return rarely(in) ? choose_dtype(in) : dtypes[choose(in, count)];
}

static void choose_scaling(input *in, op_call *call)
{
    ndm_scaling *scaling = &call->scaling;
    scaling->rule = rarely(in) ? (int32_t)choose_number(in) : choose(in, NDM_SCALE_GIVEN + 1);
    scaling->apply = rarely(in) ? (int32_t)choose_number(in) : choose(in, 2);
    if (rarely(in))
        write_bits(&scaling->least, sizeof scaling->least, (uint64_t)choose_number(in));
    if (rarely(in))
        scaling->reserved[choose(in, 8)] = (uint64_t)choose(in, 2);
    for (int k = 0; k < call->view[DST].rank; k++)
        scaling->block[k] = choose(in, 4)   ? 1 + choose(in, 4)
                            : choose(in, 2) ? choose_number(in)
                                            : -1;
    call->has_zero = choose(in, 4) == 3;
    call->has_tensor_scale = choose(in, 4) == 3;
}

static void compose_scaled_cast(input *in, op_call *call)
{
    static const int32_t code_dtypes[] = {NDM_F8E4M3, NDM_F4E2M1X2, NDM_I8, NDM_U8, NDM_F8E5M2},
                         scale_dtypes[] = {NDM_F32, NDM_F8E8M0, NDM_BF16, NDM_F16, NDM_F8E4M3};
    ndm_view *view = call->view, *scales = &view[SCALES];
    ndm_view *codes = &view[call->kind == OP_QUANTIZE ? DST : SCALED_SRC];
    ndm_view *values = &view[call->kind == OP_QUANTIZE ? SCALED_SRC : DST];
    *codes = *values = choose_view(in);
    codes->dtype = choose_among(in, code_dtypes, 5);
    if (codes->dtype == NDM_F4E2M1X2 && codes->rank > 0)
        codes->shape[codes->rank - 1] /= 2;
    choose_layout(in, codes);
    choose_scaling(in, call);
    bool squeezes = choose(in, 2);
    for (int k = 0; k < values->rank; k++) {
        int64_t block = call->scaling.block[k];
        int64_t blocks = block > 0 ? blocks_along(block, values->shape[k]) : 1;
        append(scales, &blocks, !squeezes || blocks != 1);
    }
    scales->dtype = choose_among(in, scale_dtypes, 5);
    choose_layout(in, scales);
    view[ZERO] = choose_like(in, scales);
    view[TENSOR_SCALE] = choose_like(in, &(ndm_view){.dtype = NDM_F32});
}

static void compose_window(input *in, op_call *call)
{
    ndm_view *dst = &call->view[DST], *src = &call->view[SRC];
    *dst = choose_view(in);
    *src = choose_like(in, dst);
    for (int axis = 0; axis < dst->rank; axis++)
        call->extent[axis] = rarely(in)
                                 ? choose_number(in)
                                 : (int64_t)((uint64_t)src->shape[axis] - (uint64_t)choose(in, 3));
    for (int side = DST; side <= SRC; side++) {
        call->view[DST_START + side] = (ndm_view){.rank = 1, .shape = {dst->rank}};
        call->at_origin[side] = choose(in, 2);
        lay_out_index(in, &call->view[DST_START + side]);
    }
}

/* A run of pairs may be one pair, moved along: few bytes then make many views that interleave. */
static void compose_batch(input *in, op_call *call)
{
    static ndm_view boxes[2 * MAX_BOXES];
    call->pairs = rarely(in) ? choose(in, MAX_BOXES + 1) : choose(in, 5);
    call->boxes = boxes;
    int run = 1 + choose(in, MAX_BOXES);
    uintptr_t step = (uintptr_t)choose_number(in);
    for (int k = 0; k < call->pairs; k++) {
        ndm_view *dst = &boxes[k], *src = &boxes[call->pairs + k];
        *dst = k % run ? dst[-1] : choose_view(in);
        *src = k % run ? src[-1] : choose_like(in, dst);
        if (k % run)
            dst->data = address((uintptr_t)dst->data + step);
    }
}

static void compose(input *in, op_call *call)
{
    *call = (op_call){.kind = (op_kind)choose(in, OP_KINDS)};
    call->options = choose_options(in);
    int damages = rarely(in) ? 1 + choose(in, 3) : 0;
    if (op_has_index(call->kind)) {
        compose_indexing(in, call);
    } else if (call->kind == OP_COPY_WINDOW) {
        compose_window(in, call);
    } else if (call->kind == OP_MOVE) {
        compose_move(in, call);
    } else if (op_lists_positions(call->kind)) {
        compose_positions(in, call);
    } else if (call->kind == OP_INDEX_DOT) {
        compose_dot(in, call);
    } else if (op_has_blocks(call->kind)) {
        compose_scaled_cast(in, call);
    } else if (call->kind == OP_TENSOR_SCALE) {
        call->view[SRC] = choose_view(in);
        call->view[DST] = choose_like(in, &(ndm_view){.dtype = NDM_F32});
    } else if (call->kind == OP_COPY_BATCH) {
        compose_batch(in, call);
    } else {
        call->view[DST] = choose_view(in);
        call->view[SRC] = choose_like(in, call->kind == OP_COPY ? &call->view[DST]
                                                                : &(ndm_view){.dtype = NDM_F32});
    }
    while (damages-- > 0 && op_operand_count(call) > 0)
        damage(in, op_operand(call, choose(in, op_operand_count(call))));
}

static bool operands_stay_in_arena(const op_call *call, int first)
{
    for (int k = first; k < op_operand_count(call); k++)
        if (!op_omits(call, k) && !stays_in_arena(op_operand(call, k)))
            return false;
    return true;
}

/* With strides of 0, a view in the arena can still ask for years of work. */
static bool is_quick(const op_call *call)
{
    double steps = 0;
    for (int k = 0; k < op_output_count(call); k++)
        steps += extent_product(op_operand(call, k));
    if (op_has_index(call->kind)) {
        double indices = extent_product(&call->view[INDEX]);
        bool by_rows = !op_per_element(call->kind) && !op_reads_table(call->kind);
        steps = by_rows ? steps * indices : steps + indices;
    }
    if (op_lists_positions(call->kind))
        steps += extent_product(&call->view[INPUT]);
    if (call->kind == OP_TENSOR_SCALE)
        steps += extent_product(&call->view[SRC]);
    if (call->kind == OP_INDEX_DOT)
        steps *= extent_product(&call->view[DOT_A]);
    if (call->kind == OP_MOVE) {
        /* Indices that differ in shape may broadcast to the product of their sizes. */
        const ndm_view *last = move_view(call, MOVE_SRC);
        double entries = move_view(call, MOVE_OFFSETS) ? extent_product(last) : 1;
        for (int k = move_operand(call, MOVE_DST_INDEX); k < op_operand_count(call); k++) {
            const ndm_view *index = op_operand(call, k);
            if (index->rank != last->rank ||
                memcmp(index->shape, last->shape, sizeof last->shape) != 0 ||
                last == move_view(call, MOVE_SRC))
                entries *= extent_product(index);
            last = index;
        }
        return steps * entries <= 8 * MAX_STEPS;
    }
    return steps <= MAX_STEPS;
}

/* A huge call may come in so many strips or boxes that even skipping them would take hours. */
static int parts_left;

static ndm_status take_part(void) { return --parts_left > 0 ? NDM_OK : NDM_ERR_MEMORY; }

static ndm_status size_few_strips(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t *bytes)
{
    return take_part() ? NDM_ERR_MEMORY : ndmi_cpu_backend.index_scratch(queue, plan, bytes);
}

static bool holds_few_boxes(const ndmi_queue *queue, const ndmi_scale_plan *plan)
{
    return take_part() == NDM_OK && ndmi_cpu_backend.holds_blocks(queue, plan);
}

static ndm_status skip_copy(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    (void)queue;
    REQUIRE(ndmi_layout_count(&plan->layout) > 0);
    return NDM_OK;
}

static ndm_status skip_indexing(ndmi_queue *queue, ndmi_index_plan *plan)
{
    (void)queue;
    REQUIRE(ndmi_layout_count(&plan->loop) > 0);
    return NDM_OK;
}

static ndm_status skip_nonzero(ndmi_queue *queue, const ndmi_nonzero_plan *plan)
{
    (void)queue;
    REQUIRE(plan->room >= 0);
    return NDM_OK;
}

static ndm_status skip_dot(ndmi_queue *queue, const ndmi_dot_plan *plan)
{
    (void)queue;
    REQUIRE(plan->entries > 0 && plan->heads > 0);
    return NDM_OK;
}

static ndm_status skip_scale(ndmi_queue *queue, ndmi_scale_plan *plan)
{
    (void)queue;
    REQUIRE(ndmi_layout_count(&plan->block) > 0 && ndmi_layout_count(&plan->grid) > 0);
    return take_part();
}

static ndm_status alloc_little(ndmi_queue *queue, int64_t bytes, void **memory)
{
    REQUIRE(bytes > 0);
    return bytes > MAX_SCRATCH ? NDM_ERR_MEMORY : ndmi_cpu_backend.alloc(queue, bytes, memory);
}

static ndm_status invoke(const op_call *call, bool runs)
{
    ndm_context *ctx = NULL;
    ndmi_backend idle = ndmi_cpu_backend;
    idle.copy = skip_copy;
    idle.copy_many = NULL;
    idle.index = skip_indexing;
    idle.nonzero = skip_nonzero;
    idle.dot = skip_dot;
    idle.scale = skip_scale;
    idle.index_scratch = size_few_strips;
    idle.holds_blocks = holds_few_boxes;
    parts_left = 1000;
    idle.alloc = alloc_little;
    REQUIRE(ndm_open(&ctx, "cpu") == NDM_OK);
    if (!runs)
        ctx->own->backend = &idle;
    ndm_status status = op_invoke(ctx, call), deferred = ndm_sync(ctx);
    ndm_close(ctx);
    return deferred ? deferred : status;
}

/* Moves the views out of the arena: inputs to `before`, and outputs to `expected`. */
static ndm_status ask_oracle(op_call *call, uint8_t *before, uint8_t *expected)
{
    for (int k = 0; k < op_operand_count(call); k++) {
        ndm_view *view = op_operand(call, k);
        uintptr_t offset = (uintptr_t)view->data - (uintptr_t)arena;
        view->data =
            offset < ARENA_BYTES ? (k < op_output_count(call) ? expected : before) + offset : NULL;
    }
    return oracle_run(call).status;
}

static bool oracle_can_judge(const op_call *call)
{
    for (int k = 0; k < op_operand_count(call); k++)
        if (!op_omits(call, k) && extent_product(op_operand(call, k)) > 0x1p40)
            return false;
    return !(call->options.flags & NDM_ANY_ORDER);
}

/* A scaled cast reads an input of one element itself, with no backend. */
static bool has_single_element_outside_arena(const op_call *call)
{
    for (int k = op_output_count(call); k < op_operand_count(call); k++)
        if (!op_omits(call, k) && extent_product(op_operand(call, k)) == 1 &&
            !stays_in_arena(op_operand(call, k)))
            return true;
    return false;
}

void fuzz_operation(input *in)
{
    static uint8_t before[ARENA_BYTES], expected[ARENA_BYTES];
    op_call call;
    compose(in, &call);
    /* No backend is needed to read a window's starts. */
    if (call.kind == OP_COPY_WINDOW && !operands_stay_in_arena(&call, DST_START))
        return;
    if (op_is_scaled(call.kind) && has_single_element_outside_arena(&call))
        return;
    bool runs = operands_stay_in_arena(&call, 0) && is_quick(&call);
    memcpy(before, arena, ARENA_BYTES);
    memcpy(expected, arena, ARENA_BYTES);
    ndm_status status = invoke(&call, runs);
    bool accepted = status == NDM_OK || status == NDM_ERR_INDEX;
    for (int k = 0; accepted && k < op_operand_count(&call); k++)
        REQUIRE(op_omits(&call, k) || is_well_formed(op_operand(&call, k)));
    if (runs && accepted && !oracle_can_judge(&call))
        return;
    if (runs && accepted)
        REQUIRE(ask_oracle(&call, before, expected) == status);
    REQUIRE(memcmp(arena, expected, ARENA_BYTES) == 0);
}
