/* compare and digest. _checking.py gives them their public form. */
#include "binding.h"

#include <string.h>

/* The element as a Python number. A storage dtype, which has no cast, gives its byte. */
static PyObject *value_of(int32_t dtype, const uint64_t bits[2], const double widened[2])
{
    switch (dtype) {
    case NDM_BOOL: return PyBool_FromLong(bits[0] != 0);
    case NDM_I8: return PyLong_FromLong((int8_t)bits[0]);
    case NDM_I16: return PyLong_FromLong((int16_t)bits[0]);
    case NDM_I32: return PyLong_FromLong((int32_t)bits[0]);
    case NDM_I64: return PyLong_FromLongLong((int64_t)bits[0]);
    case NDM_F8E4M3:
    case NDM_F8E5M2:
    case NDM_F16:
    case NDM_BF16:
    case NDM_F32:
    case NDM_F64: return PyFloat_FromDouble(widened[0]);
    case NDM_C64:
    case NDM_C128: return PyComplex_FromDoubles(widened[0], widened[1]);
    default: return PyLong_FromUnsignedLongLong(bits[0]);
    }
}

typedef struct comparison {
    ndm_difference found;
    double widened[2][2]; /* the first elements that differ, as c128 */
} comparison;

static ndm_status widen(ndm_context *ctx, double widened[2], uint64_t bits[2], int32_t dtype)
{
    ndm_view dst, src;
    if (dtype == NDM_F8E8M0 || dtype == NDM_F4E2M1X2)
        return NDM_OK;
    ndm_view_wrap(&dst, widened, NDM_C128, 0, NULL, NDM_ROW_MAJOR);
    ndm_view_wrap(&src, bits, dtype, 0, NULL, NDM_ROW_MAJOR);
    return ndm_copy(ctx, &dst, &src, NULL);
}

static ndm_status run_comparison(ndm_context *ctx, call *c)
{
    comparison *out = c->detail;
    ndm_status status = ndm_compare(ctx, &out->found, &c->views[0], &c->views[1], NULL);
    for (int side = 0; side < 2 && status == NDM_OK && out->found.count > 0; side++)
        status = widen(ctx, out->widened[side], side ? out->found.b_bits : out->found.a_bits,
                       c->views[0].dtype);
    return status;
}

static bool are_alike(const ndm_view *a, const ndm_view *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

static PyObject *describe_findings(const comparison *out, const ndm_view *a)
{
    const ndm_difference *found = &out->found;
    Py_ssize_t size = sizeof found->a_bits;
    return Py_BuildValue("LKsNNNy#y#", (long long)found->count, (unsigned long long)found->max_ulps,
                         found->text, tuple_of(a->rank, found->first),
                         value_of(a->dtype, found->a_bits, out->widened[0]),
                         value_of(a->dtype, found->b_bits, out->widened[1]),
                         (const char *)found->a_bits, size, (const char *)found->b_bits, size);
}

/* Gives both dtypes, both shapes, and the findings, which are None unless those agree. The last two
 * arguments name the operands in errors. */
PyObject *py_compare(PyObject *module, PyObject *args)
{
    static const signature expected = {3, 3, {P_A, P_B, P_STREAM}};
    PyObject *given[3];
    const char *names[2];
    comparison out = {0};
    DECLARE_CALL(c);
    (void)module;
    if (!PyArg_ParseTuple(args, "OOOss", &given[0], &given[1], &given[2], &names[0], &names[1]) ||
        !begin_call(&c, (arguments){"compare", given, 3}, &expected))
        return NULL;
    c.detail = &out;
    const ndm_view *a = add_operand(&c, given[0], INSPECTED, names[0], -1)->view;
    const ndm_view *b = add_operand(&c, given[1], INSPECTED, names[1], -1)->view;
    bool fine = locate_operands(&c) && take_operands(&c) &&
                (!are_alike(a, b) || run_call(&c, run_comparison));
    if (!returned(end_call(&c, fine)))
        return NULL;
    return Py_BuildValue("(ss)(NN)N", ndm_dtype_name(a->dtype), ndm_dtype_name(b->dtype),
                         tuple_of(a->rank, a->shape), tuple_of(b->rank, b->shape),
                         are_alike(a, b) ? describe_findings(&out, a) : Py_NewRef(Py_None));
}

static ndm_status run_digest(ndm_context *ctx, call *c)
{
    return ndm_digest(ctx, c->detail, &c->views[0], NULL);
}

PyObject *py_digest(PyObject *module, PyObject *args)
{
    static const signature expected = {2, 2, {P_SRC, P_STREAM}};
    PyObject *given[2];
    uint64_t digest = 0;
    DECLARE_CALL(c);
    (void)module;
    if (!PyArg_ParseTuple(args, "OO", &given[0], &given[1]) ||
        !begin_call(&c, (arguments){"digest", given, 2}, &expected))
        return NULL;
    c.detail = &digest;
    add_operand(&c, given[0], INSPECTED, "array", -1);
    return returned(end_call(&c, take_and_run(&c, run_digest)))
               ? PyLong_FromUnsignedLongLong(digest)
               : NULL;
}
