/* Gives each operand of each operation the wrong memory label. On a GPU, that is NDM_HOST for
 * device memory, and NDM_CUDA for pageable and for pinned memory. */
#include "tests/faults/device.h"
#include "tests/faults/tap.h"
#include "tests/faults/trial.h"
#include "tools/verify/generator/kinds.h"
#include "tools/verify/oracle/box.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef enum place { PAGEABLE, PINNED, DEVICE, PLACES } place;

/* What has been refused so far. A batch's operands count as its DST and its SRC. So do a move's
 * outputs and its source, and its other parts count as its INDEX. */
typedef struct coverage {
    bool refused[OP_KINDS][MOST_VIEWS][PLACES];
    int places;
} coverage;

static bool is_covered(const coverage *seen, op_kind kind)
{
    for (int role = 0; role < op_operand_count(&(op_call){.kind = kind, .pairs = 1, .parts = 7});
         role++)
        for (int where = 0; where < seen->places; where++)
            if (!seen->refused[kind][role][where])
                return false;
    return true;
}

static int role_of(const op_call *call, int operand)
{
    int outputs = op_output_count(call);
    if (call->kind == OP_MOVE && operand > outputs)
        return INDEX;
    return call->kind == OP_COPY_BATCH || call->kind == OP_MOVE ? operand >= outputs : operand;
}

static place place_of(const trial *t, int operand)
{
    const case_buffer *buffer = &t->c->buffer[t->c->buffer_of[operand]];
    if (!is_on_gpu(t->ctx))
        return PAGEABLE;
    return !buffer->on_host ? DEVICE : buffer->pinned ? PINNED : PAGEABLE;
}

static const char *mislabel(trial *t, int operand, coverage *seen)
{
    ndm_view *view = op_operand(&t->call, operand), right = *view;
    operand_name name = op_operand_name(&t->call, operand);
    const char *label = right.memory == NDM_HOST ? "NDM_CUDA" : "NDM_HOST";
    view->memory = right.memory == NDM_HOST ? NDM_CUDA : NDM_HOST;
    view->device = ndm_context_device(t->ctx);
    ndm_status status = trial_call(t);
    *view = right;
    if (status != NDM_ERR_ARGUMENT || !strstr(ndm_last_error(), name.text))
        return problem("%s labelled %s gave \"%s\" %s", name.text, label, ndm_status_text(status),
                       status ? ndm_last_error() : "");
    int role = role_of(&t->call, operand);
    /* Host memory may be refused for its alignment first, which does not count. */
    seen->refused[t->call.kind][role][place_of(t, operand)] |= !!strstr(ndm_last_error(), label);
    return NULL;
}

static const char *mislabel_each_operand(ndm_context *ctx, const test_case *c, coverage *seen)
{
    trial t;
    const char *found = trial_begin(&t, ctx, c);
    for (int k = 0; !found && k < op_operand_count(&t.call); k++)
        if (!op_omits(&t.call, k) && count_of(op_operand(&t.call, k)) > 0)
            found = mislabel(&t, k, seen);
    if (!found)
        found = trial_check_untouched(&t);
    if (!found)
        found = trial_check_result(&t, trial_call(&t));
    trial_end(&t);
    return found;
}

/* Goes through the operation's cases until each operand has lain in each place. */
static const char *test_operation(ndm_context *ctx, op_kind kind, coverage *seen)
{
    for (int64_t number = 0; number < case_cycle(); number++) {
        test_case c;
        if (kind_of_case(number)->op != kind)
            continue;
        const char *found = case_generate(&c, DEFAULT_SEED, number)
                                ? mislabel_each_operand(ctx, &c, seen)
                                : "no memory to generate it";
        case_free(&c);
        if (found)
            return problem("case %" PRId64 ": %s", number, found);
        if (is_covered(seen, kind))
            return NULL;
    }
    return "the cases do not put every operand in every place";
}

static void test_backend(const char *backend)
{
    ndm_context *ctx = tap_open(backend, "wrong labels are refused");
    if (!ctx)
        return;
    coverage seen = {.places = is_on_gpu(ctx) ? PLACES : 1};
    for (op_kind kind = OP_COPY; kind < OP_KINDS; kind++) {
        char title[64];
        snprintf(title, sizeof title, "%s refuses wrong labels", op_name(kind));
        tap_report(backend, title, test_operation(ctx, kind, &seen));
    }
    ndm_close(ctx);
}

int main(void)
{
    test_backend("cpu");
    test_backend("cuda");
    return tap_finish();
}
