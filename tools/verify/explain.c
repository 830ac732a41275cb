/* Cases and their failures, in words. */
#include "tools/verify/oracle/box.h"
#include "tools/verify/run.h"

#include <inttypes.h>
#include <string.h>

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

static void print_scaling(FILE *out, const op_call *call)
{
    const ndm_scaling *scaling = &call->scaling;
    fprintf(out, ", block (%s), rule %d, apply %d, least %a",
            list_of(scaling->block, call->view[DST].rank).text, scaling->rule, scaling->apply,
            (double)scaling->least);
}

static void print_arguments(FILE *out, const op_call *call)
{
    static const char *const reductions[] = {
        "no reduction",        [NDM_SUM] = "NDM_SUM", [NDM_PROD] = "NDM_PROD",
        [NDM_MIN] = "NDM_MIN", [NDM_MAX] = "NDM_MAX", [NDM_MEAN] = "NDM_MEAN"};
    fprintf(out, "  ndm_%s, flags %u", op_name(call->kind), call->options.flags);
    if (op_has_index(call->kind))
        fprintf(out, ", axis %d", call->axis);
    if (call->kind == OP_COPY_WINDOW)
        fprintf(out, ", extent (%s)", list_of(call->extent, call->view[DST].rank).text);
    if (op_has_blocks(call->kind))
        print_scaling(out, call);
    if (call->kind > OP_FILL && call->kind != OP_COPY_BATCH && !op_is_scaled(call->kind))
        fprintf(out, ", index_mode %d, index_base %d", call->options.index_mode,
                call->options.index_base);
    if (op_takes_reduction(call->kind) || call->kind == OP_MOVE)
        fprintf(out, ", %s, start %d", reductions[call->reduction], call->options.start);
    for (int part = MOVE_DST_INDEX; part < MOVE_PARTS; part++)
        if (call->axes[part] > 1)
            fprintf(out, ", %s for %d axes", op_operand_name(call, move_operand(call, part)).text,
                    call->axes[part]);
    fputc('\n', out);
}

static void print_operand(FILE *out, const test_case *c, int operand)
{
    const ndm_view *view = op_operand(&c->call, operand);
    const case_buffer *buffer = &c->buffer[c->buffer_of[operand]];
    const char *host_kind = buffer->pinned ? ", pinned" : ", pageable";
    fprintf(out, "  %-9s %s, shape (%s), strides (%s), %" PRId64 " bytes into buffer %d%s",
            op_operand_name(&c->call, operand).text, ndm_dtype_name(view->dtype),
            list_of(view->shape, view->rank).text, list_of(view->strides, view->rank).text,
            c->offset[operand], c->buffer_of[operand], buffer->on_host ? host_kind : "");
    if (c->call.kind == OP_COPY_WINDOW && operand >= DST_START) {
        fputs(", with bits", out);
        for (int64_t axis = 0; axis < view->shape[0]; axis++) {
            int64_t at = c->offset[operand] + offset_at(view, &axis, 1);
            fprintf(out, " %s", element_bits(buffer->bytes + at, view->dtype).text);
        }
    }
    fputc('\n', out);
}

void case_print(FILE *out, const test_case *c)
{
    print_arguments(out, &c->call);
    for (int k = 0; k < op_operand_count(&c->call); k++)
        if (!op_omits(&c->call, k))
            print_operand(out, c, k);
}

static bool explain_element(const test_case *c, int operand, const uint8_t *got, char *text,
                            size_t size)
{
    const ndm_view *dst = op_operand(&c->call, operand);
    const uint8_t *expected = c->buffer[c->buffer_of[operand]].expected;
    box b = box_of(dst);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b)) {
        int64_t at = c->offset[operand] + offset_at(dst, b.at, b.rank);
        if (memcmp(got + at, expected + at, (size_t)bytes_of(dst->dtype)) == 0)
            continue;
        snprintf(text, size, "first differing element: %s[%s] has bits %.40s, expected %.40s",
                 op_operand_name(&c->call, operand).text, list_of(b.at, b.rank).text,
                 element_bits(got + at, dst->dtype).text,
                 element_bits(expected + at, dst->dtype).text);
        return true;
    }
    return false;
}

void case_explain(const test_case *c, int buffer, const uint8_t *got, char *text, size_t size)
{
    for (int k = 0; k < op_output_count(&c->call); k++)
        if (c->buffer_of[k] == buffer && explain_element(c, k, got, text, size))
            return;
    const uint8_t *expected = c->buffer[buffer].expected;
    int64_t at = 0;
    while (at < c->buffer[buffer].size - 1 && got[at] == expected[at])
        at++;
    snprintf(text, size,
             "a byte outside dst's elements was written: %" PRId64
             " bytes into buffer %d, now %02X, was %02X",
             at, buffer, got[at], expected[at]);
}
