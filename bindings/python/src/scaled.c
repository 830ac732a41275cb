/* quantize, dequantize, tensor_scale and their recipes. */
#include "binding.h"

#include <string.h>

static const char *const rules[] = {[NDM_SCALE_DIVIDE] = "divide",
                                    [NDM_SCALE_MULTIPLY] = "multiply",
                                    [NDM_SCALE_FLOOR] = "floor",
                                    [NDM_SCALE_CEIL] = "ceil",
                                    [NDM_SCALE_GIVEN] = "given"};
static const char *const applications[] = {
    [NDM_APPLY_DIVIDE] = "divide", [NDM_APPLY_RECIPROCAL] = "reciprocal"};

enum { FROM_RECIPE = -1 };

typedef struct scaled_cast {
    bool quantizes;
    int32_t rule, apply; /* as given, or FROM_RECIPE */
    ndm_scaling scaling;
} scaled_cast;

static int32_t always_f32(int32_t dst_dtype)
{
    (void)dst_dtype;
    return NDM_F32;
}

/* The library rounds, since a cast in C would depend on the thread's floating-point mode. */
static bool round_number(float *rounded, const ndm_view *number)
{
    ndm_view dst = {.dtype = NDM_F32};
    ndm_status status = NDM_OK;
    dst.data = rounded;
    loan *lent = borrow_context(HOST);
    if (!lent)
        return false;
    WITHOUT_GIL(status = ndm_copy(enter_context(lent), &dst, number, NULL); leave_context(lent));
    return_context(lent);
    return succeeded(status);
}

static bool round_list(operand *list)
{
    ndm_tensor *rounded = NULL;
    ndm_status status = NDM_OK;
    loan *lent = borrow_context(HOST);
    if (!lent)
        return false;
    WITHOUT_GIL(status = ndm_to_host(enter_context(lent), &rounded, list->view, NDM_F32, NULL);
                leave_context(lent));
    return_context(lent);
    PyObject *owner = succeeded(status) ? wrap_tensor(rounded) : NULL;
    if (!owner)
        return false;
    Py_DECREF(list->array);
    list->array = owner;
    *list->view = *ndm_tensor_view(rounded);
    return true;
}

static bool is_literal(PyObject *object)
{
    return PyFloat_Check(object) || PyLong_Check(object) || PyList_Check(object) ||
           PyTuple_Check(object);
}

/* Python's numbers have no dtype of their own, so as scales they are f32. */
static bool round_literal(operand *scale)
{
    float rounded = 0;
    if (scale->view->dtype >= NDM_C64) /* for the library to take or refuse */
        return true;
    if (scale->kind != NUMBER)
        return !is_literal(scale->given) || round_list(scale);
    if (!round_number(&rounded, scale->view))
        return false;
    memcpy(scale->scalar, &rounded, sizeof rounded);
    scale->view->dtype = NDM_F32;
    return true;
}

static bool read_least(PyObject *object, float *least)
{
    ndm_view view;
    if (!object)
        return true;
    double number = PyFloat_AsDouble(object);
    return !PyErr_Occurred() &&
           succeeded(ndm_view_wrap(&view, &number, NDM_F64, 0, NULL, NDM_ROW_MAJOR)) &&
           round_number(least, &view);
}

static bool read_choices(PyObject *rule, PyObject *apply, scaled_cast *s)
{
    if (is_given(rule) && !find_name(rule, rules, NDM_SCALE_DIVIDE, NDM_SCALE_GIVEN, &s->rule))
        return PyErr_Format(PyExc_ValueError,
                            "rule is %R, not 'divide', 'multiply', 'floor', 'ceil' or 'given'",
                            rule);
    return !is_given(apply) ||
           find_name(apply, applications, NDM_APPLY_DIVIDE, NDM_APPLY_RECIPROCAL, &s->apply) ||
           PyErr_Format(PyExc_ValueError, "apply is %R, not 'divide' or 'reciprocal'", apply);
}

/* The library takes the block's length on trust. */
static bool read_block(PyObject *object, const operand *values, int64_t *block)
{
    int32_t rank = values->view->rank;
    PyObject *tuple = PySequence_Check(object) ? PySequence_Tuple(object) : PyTuple_Pack(1, object);
    if (!tuple)
        return false;
    if (PyTuple_Size(tuple) != rank)
        PyErr_Format(PyExc_ValueError,
                     "block is %R, but %s has %d axes: give an extent for each, or a recipe's name",
                     object, values->name, rank);
    for (int32_t k = 0; k < rank && !PyErr_Occurred(); k++) {
        PyObject *extent = PyTuple_GetItem(tuple, k);
        block[k] = extent == Py_None ? NDM_WHOLE_AXIS : PyLong_AsLongLong(extent);
    }
    Py_DECREF(tuple);
    return !PyErr_Occurred();
}

/* Checkpoints often keep f32 scales in a narrower float. */
static bool check_dtype(const operand *taken, int32_t wanted, const char *recipe)
{
    int32_t dtype = taken->view->dtype;
    return dtype == wanted || (wanted == NDM_F32 && (dtype == NDM_BF16 || dtype == NDM_F16)) ||
           PyErr_Format(
               PyExc_TypeError,
               "%s has dtype %s, but the recipe '%s' has %s there. If it holds those bits, "
               "view it as that dtype, or use ndmove.Bits. Other dtypes need the block's extents "
               "and a rule in place of a name",
               taken->name, ndm_dtype_name(dtype), recipe, ndm_dtype_name(wanted));
}

static bool follow_recipe(PyObject *object, const operand *values, const operand *codes,
                          const operand *scales, ndm_scaling *scaling)
{
    ndm_view wanted[2];
    const char *name = NULL;
    return PyArg_Parse(object, "s:block", &name) &&
           succeeded(ndm_recipe(scaling, &wanted[0], &wanted[1], name, values->view->rank,
                                values->view->shape)) &&
           check_dtype(codes, wanted[0].dtype, name) && check_dtype(scales, wanted[1].dtype, name);
}

static const ndm_view *add_input(call *c, parameter which, const char *name)
{
    if (!is_given(c->given[which]))
        return NULL;
    operand *added = add_operand(c, c->given[which], SOURCE, name, -1);
    added->target = always_f32;
    return added->view;
}

static ndm_status run_cast(ndm_context *ctx, call *c)
{
    const scaled_cast *s = c->detail;
    const ndm_view *dst = &c->views[0], *scales = &c->views[1], *src = &c->views[2];
    return s->quantizes ? ndm_quantize(ctx, dst, scales, src, &s->scaling, &c->options)
                        : ndm_dequantize(ctx, dst, src, scales, &s->scaling, &c->options);
}

static bool cast(call *c, scaled_cast *s)
{
    PyObject *const *given = c->given;
    bool computes = s->quantizes && s->rule != NDM_SCALE_GIVEN;
    if (computes && is_literal(given[P_SCALES]))
        return PyErr_Format(PyExc_TypeError,
                            "scales is no array that computed scales could be written to: give "
                            "rule='given' to read it");
    operand *dst = add_operand(c, given[P_DST], DESTINATION, "dst", -1);
    operand *scales =
        add_operand(c, given[P_SCALES], computes ? DESTINATION : SOURCE, "scales", -1);
    operand *src = add_operand(c, given[P_SRC], SOURCE, "src", -1);
    scales->target = src->target = always_f32;
    const ndm_view *zero = add_input(c, P_ZERO, "zero");
    const ndm_view *tensor_scale = add_input(c, P_TENSOR_SCALE, "tensor_scale");
    if (!locate_operands(c) || !take_operands(c) || !round_literal(scales) ||
        (tensor_scale && !round_literal(&c->operands[c->count - 1])))
        return false;

    ndm_scaling *scaling = &s->scaling;
    const operand *values = s->quantizes ? src : dst, *codes = s->quantizes ? dst : src;
    if (!(PyUnicode_Check(given[P_BLOCK])
              ? follow_recipe(given[P_BLOCK], values, codes, scales, scaling)
              : read_block(given[P_BLOCK], values, scaling->block)))
        return false;
    if (!tensor_scale && PyUnicode_Check(given[P_BLOCK]) &&
        PyUnicode_CompareWithASCIIString(given[P_BLOCK], "nvfp4") == 0)
        return PyErr_Format(PyExc_ValueError, "'nvfp4' needs a tensor_scale: ndmove.tensor_scale "
                                              "computes it, and 1.0 stands for none");
    scaling->rule = s->rule == FROM_RECIPE ? scaling->rule : s->rule;
    scaling->apply = s->apply == FROM_RECIPE ? scaling->apply : s->apply;
    scaling->zero = zero;
    scaling->tensor_scale = tensor_scale;
    c->detail = s;
    return read_least(given[P_LEAST], &scaling->least) && run_call(c, run_cast);
}

PyObject *call_scaled_cast(arguments args, bool quantizes)
{
    static const signature signatures[] = {
        {4, 4, {P_DST, P_SRC, P_SCALES, P_BLOCK, P_ZERO, P_TENSOR_SCALE, COMMON_PARAMETERS}},
        {4,
         4,
         {P_DST, P_SCALES, P_SRC, P_BLOCK, P_RULE, P_APPLY, P_LEAST, P_ZERO, P_TENSOR_SCALE,
          COMMON_PARAMETERS}}};
    scaled_cast s = {quantizes, FROM_RECIPE, FROM_RECIPE};
    DECLARE_CALL_OF(c, 5);
    return end_call(&c, begin_call(&c, args, &signatures[quantizes]) &&
                            read_choices(c.given[P_RULE], c.given[P_APPLY], &s) && cast(&c, &s));
}

static ndm_status run_tensor_scale(ndm_context *ctx, call *c)
{
    return ndm_tensor_scale(ctx, &c->views[0], &c->views[1], &c->options);
}

PyObject *call_tensor_scale(arguments args)
{
    static const signature expected = {2, 2, {P_DST, P_SRC, P_STREAM, P_ASYNCHRONOUS}};
    DECLARE_CALL(c);
    if (!begin_call(&c, args, &expected))
        return NULL;
    add_operand(&c, c.given[P_DST], DESTINATION, "dst", -1);
    add_operand(&c, c.given[P_SRC], SOURCE, "src", -1)->target = always_f32;
    return end_call(&c, take_and_run(&c, run_tensor_scale));
}

/* The fields of ndmove.Recipe. */
PyObject *py_recipe(PyObject *module, PyObject *args)
{
    const char *name = NULL;
    PyObject *extents = NULL;
    integers shape;
    ndm_scaling scaling;
    ndm_view codes, scales;
    (void)module;
    if (!PyArg_ParseTuple(args, "sO:recipe", &name, &extents) ||
        !read_integers(extents, "shape", &shape) ||
        !succeeded(ndm_recipe(&scaling, &codes, &scales, name, shape.count, shape.values)))
        return NULL;
    return Py_BuildValue("NsssNsN", tuple_of(shape.count, scaling.block), rules[scaling.rule],
                         applications[scaling.apply], ndm_dtype_name(codes.dtype),
                         tuple_of(codes.rank, codes.shape), ndm_dtype_name(scales.dtype),
                         tuple_of(scales.rank, scales.shape));
}
