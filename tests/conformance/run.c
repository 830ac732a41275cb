#include "tests/conformance/run.h"

#include "tests/conformance/any_order.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(t, ...) (snprintf((t)->failure, sizeof(t)->failure, __VA_ARGS__), false)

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
    for (int32_t k = 0; ndm_kernel_name(ctx, k); k++)
        if (strncmp(ndm_kernel_name(ctx, k), backend, strlen(backend)) == 0 &&
            !ndm_kernel_uses(ctx, k))
            return ndm_kernel_name(ctx, k);
    return NULL;
}

/* A buffer's copy for the library to work on. `host` also receives it afterwards. */
typedef struct placed {
    ndm_view host, device;
    void *to_free;
} placed;

static bool is_gpu(const ndm_context *ctx) { return strcmp(ndm_context_backend(ctx), "cpu") != 0; }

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
    for (int k = 0; k < op_operand_count(call.kind); k++) {
        call.view[k].memory = buffers[c->buffer_of[k]].device.memory;
        call.view[k].device = buffers[c->buffer_of[k]].device.device;
        call.view[k].flags = k == DST ? 0 : NDM_READ_ONLY;
    }
    return call;
}

static bool check_status(ndm_context *ctx, const test_case *c, ndm_status *status, tally *t)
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

static bool check_dst(const test_case *c, const uint8_t *got, tally *t)
{
    if (memcmp(got, c->expected, (size_t)c->buffer[DST].size) == 0)
        return true;
    case_explain(c, got, t->failure, sizeof t->failure);
    return false;
}

static bool any_update_may_win(const test_case *c)
{
    return (c->call.kind == OP_INDEX_COPY || c->call.kind == OP_SCATTER) &&
           (c->call.options.flags & NDM_ANY_ORDER) && c->verdict.status == NDM_OK;
}

bool case_accepts(const test_case *c, const uint8_t *got, tally *t)
{
    if (!any_update_may_win(c))
        return check_dst(c, got, t);
    test_case lenient = *c;
    lenient.expected = malloc((size_t)c->buffer[DST].size);
    if (!lenient.expected)
        return FAIL(t, "no memory to check the result");
    memcpy(lenient.expected, c->expected, (size_t)c->buffer[DST].size);
    op_call call = case_oracle_call(c, lenient.expected);
    adopt_other_winners(&call, got + c->offset[DST]);
    bool accepted = check_dst(&lenient, got, t);
    free(lenient.expected);
    return accepted;
}

static bool check_bytes(ndm_context *ctx, const test_case *c, const placed *buffers, tally *t)
{
    for (int k = 0; k < OPERANDS; k++) {
        const placed *p = &buffers[k];
        if (p->device.data && ndm_copy(ctx, &p->host, &p->device, NULL) != NDM_OK)
            return FAIL(t, "cannot fetch the result: %s", ndm_last_error());
        if (k != DST && p->host.data &&
            memcmp(p->host.data, c->buffer[k].bytes, (size_t)c->buffer[k].size) != 0)
            return FAIL(t, "%s was changed", k == SRC ? "src" : "index");
    }
    return case_accepts(c, buffers[DST].host.data, t);
}

/* Not so if there is nothing to write, or perhaps only a copy of an array onto itself. */
static bool has_work(const op_call *call)
{
    if (op_has_index(call->kind))
        return call->view[DST].data && call->view[INDEX].data;
    return call->view[DST].data && call->view[DST].data != call->view[SRC].data;
}

/* A transfer is the whole of some copies. For anything else it only brings an operand over. */
static uint64_t work_done(const ndm_context *ctx, const op_call *call)
{
    bool may_be_plain = !op_has_index(call->kind) && call->view[SRC].dtype == call->view[DST].dtype;
    return kernel_uses(ctx, ndm_context_backend(ctx)) -
           (may_be_plain ? 0 : kernel_uses(ctx, "cuda.transfer"));
}

static void add_to_digest(tally *t, ndm_status status, const uint8_t *bytes, int64_t size)
{
    int64_t at = 0;
    t->digest = scramble(t->digest + (uint64_t)status + 1);
    for (; at + 8 <= size; at += 8)
        t->digest = scramble(t->digest ^ read_bits(bytes + at, 8));
    t->digest = scramble(t->digest ^ read_bits(bytes + at, (int)(size - at)));
}

static bool run_placed(ndm_context *ctx, const test_case *c, const placed *buffers, tally *t)
{
    op_call call = placed_call(c, buffers);
    uint64_t uses_before = work_done(ctx, &call);
    ndm_status status = op_invoke(ctx, &call);
    bool worked = work_done(ctx, &call) > uses_before;
    if (!check_status(ctx, c, &status, t) || !check_bytes(ctx, c, buffers, t))
        return false;
    if (has_work(&call) && !worked)
        return FAIL(t, "the result is right, but no %s kernel made it", ndm_context_backend(ctx));
    t->cases++;
    t->on_gpu += worked && is_gpu(ctx);
    if (!(call.options.flags & NDM_ANY_ORDER))
        add_to_digest(t, status, buffers[DST].host.data, c->buffer[DST].size);
    return true;
}

bool case_run(ndm_context *ctx, const test_case *c, tally *t)
{
    placed buffers[OPERANDS] = {0};
    ndm_status status = NDM_OK;
    for (int k = 0; k < OPERANDS && status == NDM_OK; k++) {
        bool in_arena = c->buffer[k].size < t->host_room;
        if (k == DST || c->buffer[k].bytes)
            status = place(ctx, &c->buffer[k], in_arena ? t->host_arena + k * t->host_room : NULL,
                           &buffers[k]);
    }
    bool passed = status == NDM_OK ? run_placed(ctx, c, buffers, t)
                                   : FAIL(t, "cannot set up the operands: %s %s",
                                          ndm_status_text(status), ndm_last_error());
    for (int k = 0; k < OPERANDS; k++) {
        ndm_free(ctx, &buffers[k].device);
        free(buffers[k].to_free);
    }
    return passed;
}
