#include "tests/faults/trial.h"

#include "tests/faults/device.h"
#include "tests/faults/tap.h"
#include "tools/verify/run.h"

#include <stdlib.h>
#include <string.h>

static ndm_view bytes_at(void *data, int64_t size)
{
    return (ndm_view){.data = data, .dtype = NDM_U8, .rank = 1, .shape = {size}, .strides = {1}};
}

static bool is_on_device(const trial *t, int k)
{
    return is_on_gpu(t->ctx) && !t->c->buffer[k].on_host;
}

static bool is_pinned(const trial *t, int k)
{
    return is_on_gpu(t->ctx) && t->c->buffer[k].on_host && t->c->buffer[k].pinned;
}

static ndm_status place(trial *t, int k)
{
    const case_buffer *buffer = &t->c->buffer[k];
    ndm_view *placed = &t->buffer[k], before = bytes_at(buffer->bytes, buffer->size);
    ndm_status status = NDM_OK;
    *placed = bytes_at(NULL, buffer->size);
    if (is_on_device(t, k))
        status = ndm_alloc(t->ctx, placed, NDM_U8, 1, &buffer->size);
    else if (is_pinned(t, k))
        status = ndm_alloc_pinned(t->ctx, placed, NDM_U8, 1, &buffer->size);
    else if (posix_memalign(&placed->data, 256, (size_t)buffer->size + !buffer->size) != 0)
        status = NDM_ERR_MEMORY;
    return status ? status : ndm_copy(t->ctx, placed, &before, NULL);
}

const char *trial_begin(trial *t, ndm_context *ctx, const test_case *c)
{
    void *base[OPERANDS];
    *t = (trial){.ctx = ctx, .c = c};
    for (int k = 0; k < OPERANDS; k++) {
        if (c->buffer[k].bytes && place(t, k) != NDM_OK)
            return problem("cannot set up the operands: %s", ndm_last_error());
        base[k] = t->buffer[k].data;
    }
    t->call = case_call(c, base);
    for (int k = 0; k < op_operand_count(&t->call); k++) {
        op_operand(&t->call, k)->memory = t->buffer[c->buffer_of[k]].memory;
        op_operand(&t->call, k)->device = t->buffer[c->buffer_of[k]].device;
    }
    return NULL;
}

void trial_end(trial *t)
{
    for (int k = 0; k < OPERANDS; k++) {
        if (is_on_device(t, k))
            ndm_free(t->ctx, &t->buffer[k]);
        else if (is_pinned(t, k))
            ndm_free_pinned(t->ctx, &t->buffer[k]);
        else
            free(t->buffer[k].data);
    }
}

ndm_status trial_call(const trial *t)
{
    ndm_status status = op_invoke(t->ctx, &t->call), deferred = ndm_sync(t->ctx);
    return deferred ? deferred : status;
}

static const char *compare(const test_case *c, int k, const uint8_t *got, bool has_run)
{
    const case_buffer *buffer = &c->buffer[k];
    run_totals outcome = {0};
    if (has_run && k == DST)
        return case_accepts(c, got, &outcome) ? NULL : problem("%s", outcome.failure);
    bool written = has_run && buffer->expected;
    if (memcmp(got, written ? buffer->expected : buffer->bytes, (size_t)buffer->size) == 0)
        return NULL;
    return problem("buffer %d %s", k, written ? "has a wrong result" : "was changed");
}

static const char *check_buffers(const trial *t, bool has_run)
{
    const char *found = NULL;
    for (int k = 0; k < OPERANDS && !found; k++) {
        const case_buffer *buffer = &t->c->buffer[k];
        if (!buffer->bytes)
            continue;
        ndm_view got = bytes_at(malloc((size_t)buffer->size + 1), buffer->size);
        if (!got.data || ndm_copy(t->ctx, &got, &t->buffer[k], NULL) != NDM_OK)
            found = problem("cannot fetch buffer %d: %s", k, ndm_last_error());
        else
            found = compare(t->c, k, got.data, has_run);
        free(got.data);
    }
    return found;
}

const char *trial_check_untouched(const trial *t) { return check_buffers(t, false); }

const char *trial_check_result(const trial *t, ndm_status status)
{
    if (status != t->c->verdict.status)
        return problem("expected \"%s\", got \"%s\" %s", ndm_status_text(t->c->verdict.status),
                       ndm_status_text(status), status ? ndm_last_error() : "");
    return check_buffers(t, true);
}
