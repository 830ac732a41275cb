/* Generated cases, for tests that must watch the call itself. */
#include "tests/late/suite.h"
#include "tools/verify/run.h"

#include <string.h>

static ndm_view *place(const case_buffer *buffer, bool only_pinned)
{
    if (!buffer->on_host)
        return own_array(buffer->bytes, NDM_U8, 1, &buffer->size);
    if (buffer->pinned || only_pinned)
        return pinned_array(buffer->bytes, NDM_U8, 1, &buffer->size);
    void *copy = memcpy(scratch(buffer->size), buffer->bytes, (size_t)buffer->size);
    return host_array(copy, NDM_U8, 1, &buffer->size);
}

void stage_case(staged_case *s, uint64_t seed, int64_t number, bool only_pinned)
{
    void *base[OPERANDS];
    *s = (staged_case){0};
    ck_assert(case_generate(&s->c, seed, number));
    for (int k = 0; k < OPERANDS; k++) {
        if (s->c.buffer[k].bytes)
            s->buffer[k] = *place(&s->c.buffer[k], only_pinned);
        base[k] = s->buffer[k].data;
    }
    s->call = case_call(&s->c, base);
    for (int k = 0; k < op_operand_count(&s->call); k++) {
        ndm_view *view = op_operand(&s->call, k);
        view->memory = s->buffer[s->c.buffer_of[k]].memory;
        s->on_device |= view->memory == NDM_CUDA && !op_omits(&s->call, k);
    }
}

void unstage_case(staged_case *s)
{
    case_free(&s->c);
    free_test_memory();
}

static const uint8_t *fetch(const ndm_view *buffer)
{
    void *bytes = scratch(buffer->shape[0]);
    OK(ndm_copy(ctx, host_array(bytes, NDM_U8, 1, buffer->shape), buffer, NULL));
    return bytes;
}

static bool holds(const ndm_view *buffer, const uint8_t *bytes)
{
    return !bytes || memcmp(fetch(buffer), bytes, (size_t)buffer->shape[0]) == 0;
}

bool is_untouched(const staged_case *s)
{
    for (int k = 0; k < OPERANDS; k++)
        if (!holds(&s->buffer[k], s->c.buffer[k].bytes))
            return false;
    return true;
}

bool is_as_expected(const staged_case *s)
{
    for (int k = SRC; k < OPERANDS; k++)
        if (!holds(&s->buffer[k], s->c.buffer[k].expected))
            return false;
    return case_accepts(&s->c, fetch(&s->buffer[DST]), &(run_totals){0});
}
