#include "tools/verify/run.h"

#include "tools/verify/effort.h"
#include "tools/verify/oracle/any_order.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

uint64_t kernel_uses(const ndm_context *ctx, const char *prefix)
{
    uint64_t uses = 0;
    for (int32_t k = 0; ndm_kernel_name(ctx, k); k++)
        if (strncmp(ndm_kernel_name(ctx, k), prefix, strlen(prefix)) == 0)
            uses += ndm_kernel_uses(ctx, k);
    return uses;
}

const char *unused_kernel(const ndm_context *ctx)
{
    const char *backend = ndm_context_backend(ctx);
    for (int32_t k = 0; ndm_kernel_name(ctx, k); k++) {
        const char *name = ndm_kernel_name(ctx, k);
        /* No case is large enough to pass the caches. tests/unit/test_cpu.c pretends they are
         * small. */
        bool needs_huge_arrays = strcmp(name, "cpu.bands") == 0;
        if (strncmp(name, backend, strlen(backend)) == 0 && !ndm_kernel_uses(ctx, k) &&
            !needs_huge_arrays)
            return name;
    }
    return NULL;
}

/* A buffer's copy for the library to work on. `host` also receives it afterwards. */
typedef struct placed {
    ndm_view host, device;
    void *to_free;
} placed;

static bool is_gpu(const ndm_context *ctx) { return strcmp(ndm_context_backend(ctx), "cpu") != 0; }

void release_totals(ndm_context *ctx, run_totals *t) { ndm_free_pinned(ctx, &t->pinned); }

/* The arena has an equal part for each buffer, and grows in few steps. */
static ndm_status reserve_pinned(ndm_context *ctx, const test_case *c, run_totals *t)
{
    int64_t room = 0;
    for (const case_buffer *buffer = c->buffer; buffer < c->buffer + OPERANDS; buffer++)
        while (buffer->on_host && buffer->pinned && room <= buffer->size)
            room = room ? 4 * room : 1 << 20;
    if (room <= (t->pinned.data ? t->pinned.shape[1] : 0))
        return NDM_OK;
    release_totals(ctx, t);
    return ndm_alloc_pinned(ctx, &t->pinned, NDM_U8, 2, (const int64_t[]){OPERANDS, room});
}

/* NULL if the buffer is to have pageable memory of its own. */
static void *in_an_arena(const test_case *c, int buffer, const run_totals *t)
{
    if (c->buffer[buffer].size < t->host_room)
        return t->host_arena + buffer * t->host_room;
    if (c->buffer[buffer].on_host && c->buffer[buffer].pinned && t->pinned.data)
        return (char *)t->pinned.data + buffer * t->pinned.shape[1];
    return NULL;
}

static ndm_status place(ndm_context *ctx, const case_buffer *buffer, void *bytes, placed *p)
{
    if (!bytes && posix_memalign(&p->to_free, 256, (size_t)buffer->size + !buffer->size) != 0)
        return NDM_ERR_MEMORY;
    bytes = bytes ? bytes : p->to_free;
    memcpy(bytes, buffer->bytes, (size_t)buffer->size);
    p->host = (ndm_view){
        .data = bytes, .dtype = NDM_U8, .rank = 1, .shape = {buffer->size}, .strides = {1}};
    if (buffer->on_host || !is_gpu(ctx))
        return NDM_OK;
    ndm_status status = ndm_alloc(ctx, &p->device, NDM_U8, 1, &buffer->size);
    return status ? status : ndm_copy(ctx, &p->device, &p->host, NULL);
}

static op_call placed_call(const test_case *c, const placed *buffers)
{
    void *base[OPERANDS];
    for (int k = 0; k < OPERANDS; k++)
        base[k] = buffers[k].device.data ? buffers[k].device.data : buffers[k].host.data;
    op_call call = case_call(c, base);
    for (int k = 0; k < op_operand_count(&call); k++) {
        ndm_view *view = op_operand(&call, k);
        view->memory = buffers[c->buffer_of[k]].device.memory;
        view->device = buffers[c->buffer_of[k]].device.device;
        view->flags = k < op_output_count(&call) ? 0 : NDM_READ_ONLY;
    }
    return call;
}

static bool check_status(ndm_context *ctx, const test_case *c, ndm_status *status, run_totals *t)
{
    if (c->call.options.flags & NDM_ASYNC) {
        if (*status != NDM_OK)
            return FAIL(t, "an NDM_ASYNC call failed at once: %s", ndm_last_error());
        *status = ndm_sync(ctx);
    }
    if (*status != c->verdict.status)
        return FAIL(t, "expected status \"%s\", got \"%s\" %s", ndm_status_text(c->verdict.status),
                    ndm_status_text(*status), *status ? ndm_last_error() : "");
    char phrase[96];
    snprintf(phrase, sizeof phrase, "value %s at position %" PRId64 ",", c->verdict.bad_value,
             c->verdict.bad_position);
    if (*status == NDM_ERR_INDEX && !strstr(ndm_last_error(), phrase))
        return FAIL(t, "expected the error to name %s but it is: %s", phrase, ndm_last_error());
    return true;
}

static bool check_buffer(const test_case *c, int k, const uint8_t *got, run_totals *t)
{
    const case_buffer *buffer = &c->buffer[k];
    const uint8_t *expected = buffer->expected ? buffer->expected : buffer->bytes;
    if (!expected || memcmp(got, expected, (size_t)buffer->size) == 0)
        return true;
    if (!buffer->expected)
        return FAIL(t, "buffer %d holds inputs only, but was changed", k);
    case_explain(c, k, got, t->failure, sizeof t->failure);
    return false;
}

static bool any_update_may_win(const test_case *c)
{
    return (c->call.kind == OP_INDEX_COPY || c->call.kind == OP_SCATTER) &&
           (c->call.options.flags & NDM_ANY_ORDER) && c->verdict.status == NDM_OK;
}

bool case_accepts(const test_case *c, const uint8_t *got, run_totals *t)
{
    if (!any_update_may_win(c))
        return check_buffer(c, DST, got, t);
    test_case lenient = *c;
    uint8_t *expected = lenient.buffer[DST].expected = malloc((size_t)c->buffer[DST].size);
    if (!expected)
        return FAIL(t, "no memory to check the result");
    memcpy(expected, c->buffer[DST].expected, (size_t)c->buffer[DST].size);
    op_call call = case_oracle_call(&lenient);
    adopt_other_winners(&call, got + c->offset[DST]);
    bool accepted = check_buffer(&lenient, DST, got, t);
    free(expected);
    return accepted;
}

static bool check_bytes(ndm_context *ctx, const test_case *c, const placed *buffers, run_totals *t)
{
    for (int k = 0; k < OPERANDS; k++) {
        const placed *p = &buffers[k];
        if (p->device.data && ndm_copy(ctx, &p->host, &p->device, NULL) != NDM_OK)
            return FAIL(t, "cannot fetch the result: %s", ndm_last_error());
        if (k != DST && !check_buffer(c, k, p->host.data, t))
            return false;
    }
    return case_accepts(c, buffers[DST].host.data, t);
}

typedef struct activity {
    uint64_t all, transfers;
} activity;

static activity activity_of(const ndm_context *ctx)
{
    char transfer[32];
    snprintf(transfer, sizeof transfer, "%s.transfer", ndm_context_backend(ctx));
    return (activity){kernel_uses(ctx, ndm_context_backend(ctx)), kernel_uses(ctx, transfer)};
}

static effort effort_since(const ndm_context *ctx, activity before)
{
    activity now = activity_of(ctx);
    if (now.all == before.all)
        return NO_EFFORT;
    return now.all - before.all == now.transfers - before.transfers ? A_TRANSFER : A_KERNEL;
}

static void add_to_digest(run_totals *t, ndm_status status, const uint8_t *bytes, int64_t size)
{
    int64_t at = 0;
    t->digest = scramble(t->digest + (uint64_t)status + 1);
    for (; at + 8 <= size; at += 8)
        t->digest = scramble(t->digest ^ read_bits(bytes + at, 8));
    t->digest = scramble(t->digest ^ read_bits(bytes + at, (int)(size - at)));
}

static bool run_placed(ndm_context *ctx, const test_case *c, const placed *buffers, run_totals *t)
{
    op_call call = placed_call(c, buffers);
    activity before = activity_of(ctx);
    ndm_status status = op_invoke(ctx, &call);
    effort made = effort_since(ctx, before);
    if (!check_status(ctx, c, &status, t) || !check_bytes(ctx, c, buffers, t))
        return false;
    if (made < least_effort(c, is_gpu(ctx)))
        return FAIL(t, "the result is right, but no %s kernel made it", ndm_context_backend(ctx));
    t->cases++;
    t->on_gpu += made != NO_EFFORT && is_gpu(ctx);
    for (int k = 0; k < OPERANDS && !(call.options.flags & NDM_ANY_ORDER); k++)
        if (c->buffer[k].expected)
            add_to_digest(t, status, buffers[k].host.data, c->buffer[k].size);
    return true;
}

bool case_run(ndm_context *ctx, const test_case *c, run_totals *t)
{
    placed buffers[OPERANDS] = {0};
    ndm_status status = is_gpu(ctx) && !t->host_arena ? reserve_pinned(ctx, c, t) : NDM_OK;
    for (int k = 0; k < OPERANDS && status == NDM_OK; k++)
        if (k == DST || c->buffer[k].bytes)
            status = place(ctx, &c->buffer[k], in_an_arena(c, k, t), &buffers[k]);
    bool passed = status == NDM_OK ? run_placed(ctx, c, buffers, t)
                                   : FAIL(t, "cannot set up the operands: %s %s",
                                          ndm_status_text(status), ndm_last_error());
    for (int k = 0; k < OPERANDS; k++) {
        ndm_free(ctx, &buffers[k].device);
        free(buffers[k].to_free);
    }
    return passed;
}
