/* The loops that a user would write, each compiled for its own row length. */
#include "tools/bench/bench.h"

#include <string.h>

#define ASSEMBLE(VALUES)                                                           \
    case VALUES:                                                                   \
        for (int64_t e = 0; e < entries; e++)                                      \
            for (int64_t k = 0; k < (VALUES); k++)                                 \
                nodes[(int64_t)node[e] * (VALUES) + k] += local[e * (VALUES) + k]; \
        return true;

static bool assemble(double *restrict nodes, const double *restrict local,
                     const int32_t *restrict node, int64_t entries, int64_t values)
{
    /* clang-format off */
    switch (values) {
    ASSEMBLE(1) ASSEMBLE(2) ASSEMBLE(3) ASSEMBLE(4) ASSEMBLE(5) ASSEMBLE(6) ASSEMBLE(7) ASSEMBLE(8)
    default: return false;
    }
    /* clang-format on */
}

bool bench_serial_loop(bench_rig *rig, const void *argument)
{
    const op_call *call = argument;
    const ndm_view *view = call->view;
    if (call->kind == OP_COPY) {
        memcpy(view[DST].data, view[SRC].data,
               (size_t)ndm_view_count(&view[DST]) * ndm_dtype_size(view[DST].dtype));
        return true;
    }
    return assemble(view[DST].data, view[SRC].data, view[INDEX].data, view[INDEX].shape[0],
                    view[DST].shape[1]) ||
           BENCH_FAIL(rig, "there is no loop for rows so long");
}
