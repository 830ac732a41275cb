/* From a case's description to operands with data. */
#include "bench/bench.h"
#include "tests/conformance/box.h"
#include "tests/conformance/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int parse_numbers(const char *text, int64_t *numbers)
{
    int count = 0;
    for (char *end = NULL; *text; text = end + strspn(end, ", "))
        numbers[count++] = strtoll(text, &end, 10);
    return count;
}

static ndm_status apply_slices(ndm_view *view, const char *text)
{
    ndm_status status = NDM_OK;
    for (int32_t axis = 0; *text && status == NDM_OK; axis++, text += strspn(text, ", ")) {
        int64_t field[3] = {NDM_OPEN_END, NDM_OPEN_END, 1};
        for (int k = 0; k < 3; k++, text += *text == ':') {
            char *end = NULL;
            int64_t number = strtoll(text, &end, 10);
            if (end != text)
                field[k] = number;
            text = end + strspn(end, " ");
        }
        status = ndm_view_slice(view, view, axis, field[0], field[1], field[2]);
    }
    return status;
}

static ndm_status apply_axes(ndm_view *view, const char *text)
{
    int64_t numbers[NDM_MAX_RANK];
    int32_t axes[NDM_MAX_RANK];
    int count = parse_numbers(text, numbers);
    for (int k = 0; k < count; k++)
        axes[k] = (int32_t)numbers[k];
    return count ? ndm_view_permute(view, view, axes) : NDM_OK;
}

static int64_t view_bytes(const ndm_view *view)
{
    return ndm_view_count(view) * bytes_of(view->dtype);
}

/* The operands as views of the random pool, with the bytes of each one's whole array. */
static bool shape_operands(bench_rig *rig, const bench_case *c, op_call *call, int64_t *bytes)
{
    const int32_t dtypes[] = {c->to, c->from};
    int other = c->view_of == SRC ? DST : SRC;
    ndm_view *viewed = &call->view[c->view_of], *index = &call->view[INDEX];
    char *base = rig->random.data;
    int64_t shape[NDM_MAX_RANK];
    if (!bench_ok(rig, ndm_view_wrap(viewed, base, dtypes[c->view_of],
                                     parse_numbers(c->shape, shape), shape, NDM_ROW_MAJOR)))
        return false;
    bytes[c->view_of] = view_bytes(viewed);
    if (!bench_ok(rig, apply_slices(viewed, c->slices)) ||
        !bench_ok(rig, apply_axes(viewed, c->axes)) ||
        !bench_ok(rig, ndm_view_wrap(index, base, NDM_I64, parse_numbers(c->index_shape, shape),
                                     shape, NDM_ROW_MAJOR)))
        return false;
    box loop = op_has_index(c->op) ? box_of_updates(op_per_element(c->op), viewed, c->axis, index)
                                   : box_of(viewed);
    if (!bench_ok(rig, ndm_view_wrap(&call->view[other], base, dtypes[other],
                                     c->op == OP_FILL ? 0 : loop.rank, loop.shape, NDM_ROW_MAJOR)))
        return false;
    bytes[other] = view_bytes(&call->view[other]);
    bytes[INDEX] = view_bytes(index);
    return true;
}

/* Rank k of n, with weight 1/k. The harmonic numbers are close to log(k + 1/2) + gamma. */
static int64_t draw_zipf_rank(rng *r, int64_t n)
{
    const double gamma = 0.5772156649;
    double mass = (double)(rng_bits(r) >> 11) * 0x1p-53 * (log((double)n + 0.5) + gamma);
    return (int64_t)fmin(floor(exp(mass - gamma) - 0.5), (double)(n - 1));
}

/* Fills the index, and counts the distinct rows that it names; -1 if out of memory. */
static int64_t draw_index(const bench_case *c, int64_t *index, int64_t count, int64_t extent)
{
    rng r = rng_stream(0, 0);
    int32_t *rows = calloc((size_t)extent, sizeof *rows);
    bool *named = calloc((size_t)extent, sizeof *named);
    int64_t distinct = rows && named ? 0 : -1;
    if (distinct == 0)
        rng_permutation(&r, rows, (int)extent);
    for (int64_t k = 0; k < count && distinct >= 0; k++) {
        if (c->pattern == UNIFORM)
            index[k] = rng_between(&r, 0, extent - 1);
        else
            index[k] = rows[c->pattern == ZIPF ? draw_zipf_rank(&r, extent) : k % extent];
        distinct += !named[index[k]];
        named[index[k]] = true;
    }
    free(rows);
    free(named);
    return distinct;
}

/* Of the table, the rows named count. Rows narrower than a memory sector share theirs, so then all
 * of it does. A sum reads its rows and writes them. */
static bool prepare_index(bench_rig *rig, const bench_case *c, bench_setup *setup,
                          const int64_t *bytes)
{
    enum { SECTOR = 32 };
    const ndm_view *table = &setup->mirror.view[c->view_of];
    int64_t extent = table->shape[c->axis];
    if (!bench_reserve_host(rig, &rig->host[INDEX], bytes[INDEX]) ||
        !bench_reserve_own(rig, INDEX, bytes[INDEX]))
        return false;
    int64_t distinct = draw_index(c, (void *)rig->host[INDEX].data, bytes[INDEX] / 8, extent);
    if (distinct < 0)
        return BENCH_FAIL(rig, "out of host memory for the index");
    if (op_per_element(c->op) || table->strides[c->axis] * bytes_of(table->dtype) < SECTOR)
        distinct = extent;
    setup->floor_bytes = bytes[INDEX] + bytes[c->view_of == SRC ? DST : SRC] +
                         bytes[c->view_of] / extent * distinct * (op_adds(c->op) ? 2 : 1);
    setup->mirror.view[INDEX].data = rig->host[INDEX].data;
    setup->call.view[INDEX].data = rig->own[INDEX].data;
    return bench_move(rig, rig->own[INDEX].data, false, rig->host[INDEX].data, bytes[INDEX]);
}

/* Sets every byte, which no source does, so an element that is not written shows. */
static bool poison(bench_rig *rig, const ndm_view *dst, char *memory, int64_t bytes)
{
    ndm_view all = {memory, NDM_U8, dst->memory, dst->device, 1, .shape = {bytes}, .strides = {1}};
    return bench_ok(rig, ndm_fill(rig->ctx, &all,
                                  &(ndm_view){.data = &(uint8_t){0xFD}, .dtype = NDM_U8}, NULL));
}

/* Moves an operand from the random pool to where the case wants it. */
static bool place_operand(bench_rig *rig, const bench_case *c, ndm_view *view, int operand,
                          int64_t bytes)
{
    bool on_host =
        (operand == c->view_of && c->host != NO_HOST) || (operand == SRC && c->op == OP_FILL);
    bool pinned = on_host && c->host == PINNED;
    bench_pool *pool = &rig->own[operand];
    if (pinned)
        pool = &rig->pinned;
    else if (on_host)
        pool = operand == SRC ? &rig->random : &rig->host[DST];
    if (!(pinned    ? bench_reserve_pinned(rig, bytes)
          : on_host ? bench_reserve_host(rig, pool, bytes)
                    : bench_reserve_own(rig, operand, bytes)))
        return false;
    view->data = pool->data + ((char *)view->data - rig->random.data);
    view->memory = rig->on_gpu && !on_host ? NDM_CUDA : NDM_HOST;
    view->device = ndm_context_device(rig->ctx);
    if (operand == DST && !op_adds(c->op) && c->op != OP_INDEX_COPY)
        return poison(rig, view, pool->data, bytes);
    return (operand == SRC && !pinned) ||
           bench_move(rig, pool->data, on_host, rig->random.data, bytes);
}

bool bench_prepare(bench_rig *rig, const bench_case *c, bench_setup *setup)
{
    op_call *mirror = &setup->mirror, *call = &setup->call;
    int64_t bytes[OPERANDS] = {0};
    *mirror = (op_call){.kind = c->op, .axis = c->axis};
    /* Once to learn the sizes, and again in case the pool has moved. */
    if (!bench_reserve_random(rig, 1) || !shape_operands(rig, c, mirror, bytes) ||
        !bench_reserve_random(rig, bytes[SRC] > bytes[DST] ? bytes[SRC] : bytes[DST]) ||
        !shape_operands(rig, c, mirror, bytes))
        return false;
    *call = *mirror;
    call->options.flags = NDM_ASYNC;
    if (!place_operand(rig, c, &call->view[SRC], SRC, bytes[SRC]) ||
        !place_operand(rig, c, &call->view[DST], DST, bytes[DST]))
        return false;
    setup->floor_bytes = view_bytes(&call->view[DST]);
    if (c->op == OP_COPY && c->host == NO_HOST)
        setup->floor_bytes += view_bytes(&call->view[SRC]);
    call->view[INDEX].memory = rig->on_gpu ? NDM_CUDA : NDM_HOST;
    call->view[INDEX].device = ndm_context_device(rig->ctx);
    return !op_has_index(c->op) || prepare_index(rig, c, setup, bytes);
}
