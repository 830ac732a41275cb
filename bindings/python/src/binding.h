/* What the files of the extension share. Functions that return false or NULL have set an exception.
 */
#ifndef NDMOVE_BINDING_H
#define NDMOVE_BINDING_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <ndmove/dlpack.h>
#include <stdbool.h>

enum { DL_CPU = 1, DL_CUDA = 2, DL_MANAGED = 13 };

/* ---- arguments.c ---- */

/* Raises the exception that goes with a status, unless that is NDM_OK. */
bool succeeded(ndm_status status);

/* One for each axis, from a sequence or from a lone integer. */
typedef struct integers {
    int32_t count;
    int64_t values[NDM_MAX_RANK];
} integers;
bool read_integers(PyObject *object, const char *name, integers *out);

/* Converters for "O&". They give an int32_t (0 for None), two more, `integers`, and a void *. */
int parse_dtype(PyObject *object, void *dtype);
int parse_index_mode(PyObject *object, void *mode);
int parse_reduction(PyObject *object, void *reduction);
int parse_shape(PyObject *object, void *shape);
int parse_stream(PyObject *object, void *stream);

/* ---- operand.c ---- */

typedef struct operand {
    ndm_view view;
    PyObject *capsule;  /* borrowed from, until drop_operand */
    ndm_tensor *tensor; /* or owned */
    double scalar[2];   /* or a Python number's bits */
} operand;

/* Gets an object's view, ready for work on `stream`. With `to_keep`, it is owned. */
bool take_operand(operand *out, PyObject *object, const char *name, void *stream, bool to_keep);
bool take_number(operand *out, PyObject *number);

/* Safe on an operand that is all zeros, and while an exception is set. */
void drop_operand(operand *taken);

/* ---- contexts.c ---- */

/* This thread's context for a backend string; NULL is ndm_open's default. */
ndm_context *context_named(const char *backend);

/* The one for these operands: the first GPU among them, or else the CPU. */
ndm_context *context_for(const operand *operands, Py_ssize_t count);

/* Takes over an asynchronous call's operand, until the work on it has ended. */
void keep_until_done(operand *taken);

/* Gives back what has been kept, if its work has ended. */
void release_finished(void);

PyObject *sync_all(PyObject *module, PyObject *unused);

/* ---- request.c ---- */

enum { MOST_OPERANDS = 4 };

/* A call's arguments. Starts as zeros. */
typedef struct request {
    PyObject *objects[MOST_OPERANDS];
    operand operands[MOST_OPERANDS];
    int axis, saturate, asynchronous, any_order;
    void *stream;
    ndm_options options;
} request;

/* Sets the flags, and lets go of what earlier calls have finished with. */
void begin_request(request *r);

/* Begins the request, and takes its first `count` objects. */
bool take_operands(request *r, int count, const char *const *names, bool number_allowed);

/* Drops the operands; or keeps them, if their call has `queued` work on a GPU. */
void let_go(operand *operands, Py_ssize_t count, bool queued);

/* Lets go of the request's operands. `ctx` is NULL if the call was never made. */
bool finish(request *r, const ndm_context *ctx, ndm_status status);

/* ---- boxes.c ---- */

PyObject *py_copy_window(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *py_copy_batch(PyObject *module, PyObject *args, PyObject *keywords);

/* ---- tensor.c ---- */

extern const char plain_capsule[], versioned_capsule[];

PyObject *create_tensor_type(void);

/* Takes over the reference, also on failure. */
PyObject *wrap_tensor(ndm_tensor *tensor);

/* The tensor inside an ndmove.Tensor; NULL, with no exception, for any other object. */
ndm_tensor *unwrap_tensor(PyObject *object);

/* Releases without the GIL, since that may wait. Safe while an exception is set. */
void release_tensor(ndm_tensor *tensor);

/* Runs a statement without the GIL. */
#define WITHOUT_GIL(statement)                             \
    do {                                                   \
        PyThreadState *thread_state = PyEval_SaveThread(); \
        statement;                                         \
        PyEval_RestoreThread(thread_state);                \
    } while (0)

/* Runs a call on `stream`, without the GIL. The context does not keep the stream, which its owner
 * may destroy. */
#define ON_STREAM(ctx, stream, statement) \
    WITHOUT_GIL(ndm_set_stream(ctx, stream); statement; ndm_set_stream(ctx, NULL))

#endif
