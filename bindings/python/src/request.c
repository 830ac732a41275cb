/* From a call's arguments to its operands and options, and back once it has been made. */
#include "binding.h"

void begin_request(request *r)
{
    r->options.flags = (r->saturate ? NDM_SATURATE : 0U) | (r->asynchronous ? NDM_ASYNC : 0U) |
                       (r->any_order ? NDM_ANY_ORDER : 0U);
    release_finished();
}

bool take_operands(request *r, int count, const char *const *names, bool number_allowed)
{
    begin_request(r);
    for (int k = 0; k < count; k++) {
        bool is_number =
            number_allowed && k == 1 && !PyObject_HasAttrString(r->objects[k], "__dlpack__");
        if (is_number ? !take_number(&r->operands[k], r->objects[k])
                      : !take_operand(&r->operands[k], r->objects[k], names[k], r->stream,
                                      r->asynchronous))
            return false;
    }
    return true;
}

void let_go(operand *operands, Py_ssize_t count, bool queued)
{
    bool on_gpu = false;
    for (Py_ssize_t k = 0; k < count; k++)
        on_gpu |= operands[k].view.memory == NDM_CUDA;
    for (Py_ssize_t k = 0; k < count; k++) {
        if (queued && on_gpu)
            keep_until_done(&operands[k]);
        drop_operand(&operands[k]);
    }
}

bool finish(request *r, const ndm_context *ctx, ndm_status status)
{
    bool fine = ctx && succeeded(status);
    let_go(r->operands, MOST_OPERANDS, fine && r->asynchronous);
    return fine;
}
