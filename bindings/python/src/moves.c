/* move, index_dot, group and nonzero. */
#include "binding.h"

typedef struct move {
    ndm_move_parts parts;
    /* What was taken out of each Flat, which could change during the call. */
    PyObject *flat_indices[2 * NDM_MAX_INDICES];
    int flat_count;
} move;

static const ndm_view *add_optional(call *c, parameter which, role as, const char *name)
{
    return is_given(c->given[which]) ? add_operand(c, c->given[which], as, name, -1)->view : NULL;
}

static bool add_index(call *c, PyObject *object, const char *name, Py_ssize_t number,
                      const ndm_view **view, int32_t *axes)
{
    if (PyObject_TypeCheck(object, flat_type)) {
        move *m = c->detail;
        PyObject *count = PyObject_GetAttrString(object, "axes");
        bool has_axes = count && read_int32(count, "axes", axes);
        Py_XDECREF(count);
        if (!has_axes || !(object = PyObject_GetAttrString(object, "index")))
            return false;
        m->flat_indices[m->flat_count++] = object;
    }
    *view = add_operand(c, object, INDEX, name, number)->view;
    return true;
}

/* As in NumPy, a tuple is several indices, and a list is one. */
static bool add_indices(call *c, PyObject *object, const char *name, const ndm_view **views,
                        int32_t *axes)
{
    if (!is_given(object))
        return true;
    if (!PyTuple_Check(object))
        return add_index(c, object, name, -1, views, axes);
    if (PyTuple_Size(object) > NDM_MAX_INDICES)
        return PyErr_Format(PyExc_ValueError,
                            "%s is a tuple of %zd indices, more than %d: give one index as a list",
                            name, PyTuple_Size(object), NDM_MAX_INDICES);
    for (Py_ssize_t k = 0; k < PyTuple_Size(object); k++)
        if (!add_index(c, PyTuple_GetItem(object, k), name, k, &views[k], &axes[k]))
            return false;
    return true;
}

static int32_t accumulator_of(int32_t dst_dtype)
{
    return dst_dtype == NDM_F64 ? NDM_F64 : NDM_F32;
}

static ndm_status run_move(ndm_context *ctx, call *c)
{
    const move *m = c->detail;
    return ndm_move(ctx, &c->views[0], &c->views[c->dst_count], &m->parts, &c->options);
}

static bool add_parts(call *c, ndm_move_parts *parts)
{
    add_operand(c, c->given[P_DST], DESTINATION, "dst", -1);
    parts->arg = add_optional(c, P_ARG, DESTINATION, "arg");
    operand *src = add_operand(c, c->given[P_SRC], SOURCE, "src", -1);
    if ((parts->weight = add_optional(c, P_WEIGHT, SOURCE, "weight")))
        src->target = c->operands[c->count - 1].target = accumulator_of;
    parts->offsets = add_optional(c, P_OFFSETS, INDEX, "offsets");
    parts->order = add_optional(c, P_ORDER, INDEX, "order");
    parts->count = add_optional(c, P_COUNT, INDEX, "count");
    return add_indices(c, c->given[P_DST_INDEX], "dst_index", parts->dst_index, parts->dst_axes) &&
           add_indices(c, c->given[P_SRC_INDEX], "src_index", parts->src_index, parts->src_axes) &&
           (!is_given(c->given[P_REDUCTION]) ||
            read_reduction(c->given[P_REDUCTION], &parts->reduction));
}

PyObject *call_move(arguments args)
{
    static const signature expected = {2,
                                       2,
                                       {P_DST, P_SRC, P_DST_INDEX, P_SRC_INDEX, P_OFFSETS, P_ORDER,
                                        P_WEIGHT, P_REDUCTION, P_INCLUDE_SELF, P_CLEAR, P_COUNT,
                                        P_ARG, INDEX_PARAMETERS}};
    move m = {0};
    const ndm_move_parts *parts = &m.parts;
    DECLARE_CALL_OF(c, 7 + 2 * NDM_MAX_INDICES);
    c.detail = &m;
    bool fine = begin_call(&c, args, &expected) && add_parts(&c, &m.parts);
    c.writes_despite_bad_index =
        !parts->dst_index[0] &&
        (c.options.start == NDM_CLEAR || !(parts->reduction || parts->offsets || parts->count));
    bool only_moves = fine && !parts->reduction && !parts->weight;
    fine = fine && take_and_run(&c, run_move);
    PyObject *result = only_moves ? end_call_or_retry(&c, fine, args.function) : end_call(&c, fine);
    while (m.flat_count > 0)
        Py_DECREF(m.flat_indices[--m.flat_count]);
    return result;
}

static ndm_status run_index_dot(ndm_context *ctx, call *c)
{
    const ndm_view *views = c->views;
    return ndm_index_dot(ctx, &views[0], &views[1], &views[2], &views[3], &views[4], &c->options);
}

static int32_t same_dtype(int32_t dst_dtype) { return dst_dtype; }

PyObject *call_index_dot(arguments args)
{
    static const signature expected = {
        5,
        5,
        {P_DST, P_A, P_B, P_A_INDEX, P_B_INDEX, P_INDEX_MODE, P_INDEX_BASE, COMMON_PARAMETERS}};
    DECLARE_CALL_OF(c, 5);
    if (!begin_call(&c, args, &expected))
        return NULL;
    c.writes_despite_bad_index = true;
    add_operand(&c, c.given[P_DST], DESTINATION, "dst", -1);
    add_operand(&c, c.given[P_A], SOURCE, "a", -1);
    add_operand(&c, c.given[P_B], SOURCE, "b", -1)->target = same_dtype;
    add_operand(&c, c.given[P_A_INDEX], INDEX, "a_index", -1);
    add_operand(&c, c.given[P_B_INDEX], INDEX, "b_index", -1);
    return end_call(&c, take_and_run(&c, run_index_dot));
}

static ndm_status run_group(ndm_context *ctx, call *c)
{
    return ndm_group(ctx, &c->views[0], &c->views[1], &c->views[2], &c->options);
}

PyObject *call_group(arguments args)
{
    static const signature expected = {
        3, 3, {P_ORDER, P_OFFSETS, P_INDEX, P_INDEX_MODE, P_INDEX_BASE, P_STREAM, P_ASYNCHRONOUS}};
    DECLARE_CALL(c);
    if (!begin_call(&c, args, &expected))
        return NULL;
    add_operand(&c, c.given[P_ORDER], DESTINATION, "order", -1);
    add_operand(&c, c.given[P_OFFSETS], DESTINATION, "offsets", -1);
    add_operand(&c, c.given[P_INDEX], INDEX, "index", -1);
    return end_call(&c, take_and_run(&c, run_group));
}

static int32_t truth_value(int32_t dst_dtype)
{
    (void)dst_dtype;
    return NDM_BOOL;
}

static ndm_status run_nonzero(ndm_context *ctx, call *c)
{
    return ndm_nonzero(ctx, &c->views[0], &c->views[1], &c->views[2], &c->options);
}

PyObject *call_nonzero(arguments args)
{
    static const signature expected = {
        3, 3, {P_POSITIONS, P_COUNT, P_MASK, P_INDEX_BASE, P_STREAM, P_ASYNCHRONOUS}};
    DECLARE_CALL(c);
    if (!begin_call(&c, args, &expected))
        return NULL;
    add_operand(&c, c.given[P_POSITIONS], DESTINATION, "positions", -1);
    add_operand(&c, c.given[P_COUNT], DESTINATION, "count", -1);
    add_operand(&c, c.given[P_MASK], SOURCE, "mask", -1)->target = truth_value;
    return end_call(&c, take_and_run(&c, run_nonzero));
}
