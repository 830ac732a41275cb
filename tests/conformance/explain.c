/* Cases and their failures, in words. */
#include "tests/conformance/box.h"
#include "tests/conformance/run.h"

#include <inttypes.h>

typedef struct words {
    char text[512];
} words;

static words list_of(const int64_t *numbers, int count)
{
    words out = {""};
    size_t used = 0;
    for (int k = 0; k < count && used < sizeof out.text; k++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 k ? ", " : "", numbers[k]);
    return out;
}

static words element_bits(const uint8_t *element, int32_t dtype)
{
    const dtype_facts *type = facts_of(dtype);
    words out = {""};
    size_t used = 0;
    for (int at = 0; at < bytes_of(dtype); at += type->part_bytes)
        used +=
            (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%0*" PRIX64, at ? "," : "",
                             2 * type->part_bytes, read_bits(element + at, type->part_bytes));
    return out;
}

void case_print(FILE *out, const test_case *c)
{
    static const char *const names[] = {"dst", "src", "index"};
    static const char *const reductions[] = {[NDM_SUM] = "NDM_SUM",
                                             [NDM_PROD] = "NDM_PROD",
                                             [NDM_MIN] = "NDM_MIN",
                                             [NDM_MAX] = "NDM_MAX"};
    const op_call *call = &c->call;
    fprintf(out, "  ndm_%s, flags %u", op_name(call->kind), call->options.flags);
    if (op_has_index(call->kind))
        fprintf(out, ", axis %d, index_mode %d, index_base %d", call->axis,
                call->options.index_mode, call->options.index_base);
    if (op_takes_reduction(call->kind))
        fprintf(out, ", %s", reductions[call->reduction]);
    for (int k = 0; k < op_operand_count(call->kind); k++) {
        const ndm_view *view = &call->view[k];
        fprintf(out,
                "\n  %-5s %s, shape (%s), strides (%s), %" PRId64 " bytes into the buffer of %s%s",
                names[k], ndm_dtype_name(view->dtype), list_of(view->shape, view->rank).text,
                list_of(view->strides, view->rank).text, c->offset[k], names[c->buffer_of[k]],
                c->buffer[c->buffer_of[k]].on_host ? ", on the host" : "");
    }
    fputc('\n', out);
}

void case_explain(const test_case *c, const uint8_t *got, char *text, size_t size)
{
    const ndm_view *dst = &c->call.view[DST];
    box b = box_of(dst);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b)) {
        int64_t at = c->offset[DST] + offset_at(dst, b.at, b.rank);
        for (int k = 0; k < bytes_of(dst->dtype); k++) {
            if (got[at + k] != c->expected[at + k]) {
                snprintf(text, size,
                         "first differing element: dst[%s] has bits %.40s, expected %.40s",
                         list_of(b.at, b.rank).text, element_bits(got + at, dst->dtype).text,
                         element_bits(c->expected + at, dst->dtype).text);
                return;
            }
        }
    }
    int64_t at = 0;
    while (at < c->buffer[DST].size - 1 && got[at] == c->expected[at])
        at++;
    snprintf(text, size,
             "a byte outside dst's elements was written: %" PRId64
             " from its data, now %02X, was %02X",
             at - c->offset[DST], got[at], c->expected[at]);
}
