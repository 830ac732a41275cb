/* What the files of the extension share. Functions that return false or NULL have set an exception.
 *
 * The extension takes the common operands itself, since small calls would feel anything slower. For
 * all others it asks the package's Python modules. */
#ifndef NDMOVE_BINDING_H
#define NDMOVE_BINDING_H

/* Free-threaded Python has no limited API. */
#include <pyconfig.h>
#ifndef Py_GIL_DISABLED
#define Py_LIMITED_API 0x030A0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "dlpack_abi.h"

#include <ndmove/dlpack.h>
#include <stdbool.h>

/* Runs a statement without the GIL. */
#define WITHOUT_GIL(statement)                             \
    do {                                                   \
        PyThreadState *thread_state = PyEval_SaveThread(); \
        statement;                                         \
        PyEval_RestoreThread(thread_state);                \
    } while (0)

/* A device is a GPU's ordinal or one of these, as in _arrays.py. Managed memory suits any GPU. */
enum { HOST = -1, ANY_GPU = -2 };

/* ---- module.c ---- */

/* The package's modules _arrays, _frameworks, _held and _names. */
extern PyObject *arrays_module, *frameworks_module, *held_module, *names_module;
extern PyTypeObject *flat_type, *bits_type; /* ndmove.Flat and ndmove.Bits */

/* ndmove.torch gives this as `stream`. The call then acts as one of PyTorch's own kernels: it is
 * queued on the current stream, takes scratch from PyTorch, and leaves autograd to its caller. */
extern PyObject *as_torch_kernel;

/* ---- arguments.c ---- */

/* Raises the exception that goes with a status, unless that is NDM_OK. */
bool succeeded(ndm_status status);

/* Drops the result of a call whose value means nothing, and says whether there was one. */
bool returned(PyObject *result);

typedef enum parameter {
    P_END,
    P_DST,
    P_SRC,
    P_VALUE,
    P_DSTS,
    P_SRCS,
    P_AXIS,
    P_INDEX,
    P_REDUCTION,
    P_DST_INDEX,
    P_SRC_INDEX,
    P_OFFSETS,
    P_ORDER,
    P_WEIGHT,
    P_COUNT,
    P_ARG,
    P_INCLUDE_SELF,
    P_CLEAR,
    P_POSITIONS,
    P_MASK,
    P_A,
    P_B,
    P_A_INDEX,
    P_B_INDEX,
    P_DST_START,
    P_SRC_START,
    P_EXTENT,
    P_SCALES,
    P_BLOCK,
    P_RULE,
    P_APPLY,
    P_LEAST,
    P_ZERO,
    P_TENSOR_SCALE,
    P_SHAPE,
    P_DTYPE,
    P_DEVICE,
    P_PINNED,
    P_INDEX_MODE,
    P_INDEX_BASE,
    P_ANY_ORDER,
    P_SATURATE,
    P_STREAM,
    P_ASYNCHRONOUS,
    PARAMETERS
} parameter;

#define COMMON_PARAMETERS P_SATURATE, P_STREAM, P_ASYNCHRONOUS
#define INDEX_PARAMETERS P_INDEX_MODE, P_INDEX_BASE, P_ANY_ORDER, COMMON_PARAMETERS

typedef struct signature {
    int required, positional; /* how many of the first parameters are */
    parameter parameters[20];
} signature;

/* What METH_FASTCALL | METH_KEYWORDS gives a function. */
typedef struct arguments {
    const char *function;
    PyObject *const *values;
    Py_ssize_t positional;
    PyObject *keywords;
} arguments;

bool init_arguments(void);

/* Sorts the arguments into `given`, which starts as NULLs. */
bool parse_arguments(arguments args, const signature *expected, PyObject *given[PARAMETERS]);

/* The reverse: a dict. */
PyObject *as_keywords(PyObject *const given[PARAMETERS]);

static inline bool is_given(PyObject *object) { return object && object != Py_None; }

/* Each of these leaves its output alone if `object` is NULL, and the last two also for None. */
bool read_int32(PyObject *object, const char *name, int32_t *number);
bool read_reduction(PyObject *object, int32_t *reduction);
bool read_dtype(PyObject *object, int32_t *dtype);
bool read_stream(PyObject *object, void **stream);

/* Gives the number from `first` to `last` whose name the object is. Never raises. */
bool find_name(PyObject *object, const char *const *names, int32_t first, int32_t last,
               int32_t *number);

bool read_options(PyObject *const given[PARAMETERS], ndm_options *options);

/* One for each axis, from a sequence or from a lone integer. */
typedef struct integers {
    int32_t count;
    int64_t values[NDM_MAX_RANK];
} integers;
bool read_integers(PyObject *object, const char *name, integers *out);
PyObject *tuple_of(int32_t count, const int64_t *values);

/* ---- contexts.c ---- */

bool init_contexts(void);

/* The device that a `device` argument means now. If that names no GPU in particular, `near` is
 * taken, unless it is HOST. */
bool choose_device(PyObject *object, int near, int *device);
bool current_gpu(int *device);

/* A context is lent for one call. The middle two bracket its use, without the GIL. */
typedef struct loan loan;
loan *borrow_context(int device);
ndm_context *enter_context(loan *lent);
void leave_context(loan *lent);
void return_context(loan *lent);

/* Whether an asynchronous call has met one so far. Does not wait. */
bool has_bad_index(void);

PyObject *py_sync(PyObject *module, PyObject *unused);
PyObject *py_has_bad_index(PyObject *module, PyObject *unused);
PyObject *py_trim(PyObject *module, PyObject *unused);
PyObject *py_set_threads(PyObject *module, PyObject *threads);
PyObject *py_get_threads(PyObject *module, PyObject *unused);

/* ---- operand.c ---- */

/* As in _arrays.py. An INSPECTED operand is read for its bits, so no cast may stand in for it. */
typedef enum role { DESTINATION, SOURCE, INDEX, INSPECTED } role;

typedef enum operand_kind {
    PENDING, /* for _arrays.py to convert, once the call's stream is known */
    NUMBER,  /* its bits are in the operand */
    OWN,     /* an ndmove.Tensor */
    TORCH,   /* a plain PyTorch tensor */
    EXPORTED /* by any other form of DLPack */
} operand_kind;

/* Starts as zeros, but for the first five fields. */
typedef struct operand {
    PyObject *given; /* borrowed from the caller */
    ndm_view *view;
    role role;
    const char *name;
    Py_ssize_t number; /* in a batch, or -1 */

    /* For a source that is cast to something else than its destination: gives that dtype. */
    int32_t (*target)(int32_t dst_dtype);

    operand_kind kind;
    int device;
    bool is_torch; /* `given` is a PyTorch tensor, plain or not */
    bool has_stream;
    void *stream;              /* its framework's current one */
    PyObject *array, *capsule; /* keep the memory: what `given` became, and its export */
    double scalar[2];

    /* If an ndmove.Bits was given: its dtype, and its array, which has become `given`. */
    int32_t read_as;
    PyObject *unwrapped;
} operand;

bool init_operands(void);

/* What _frameworks.classify says of a type. */
typedef struct type_facts {
    int is_torch, is_numpy;
    const dl_exchange_api *api;
} type_facts;

/* Answers that a call's next operand is likely to need again. Starts as zeros. */
typedef struct recent_answers {
    PyTypeObject *type;
    type_facts facts;
    const operand *with_stream; /* the last of that type whose stream was asked for */
    bool has_no_tangents;
    bool is_below_autograd;
} recent_answers;

/* Finds an operand's device and stream, and unless it stays PENDING, its view. */
bool locate_operand(operand *out, recent_answers *recent);

/* Gives a PENDING operand its view, ready for work on `stream`. `dtype` is that of its destination,
 * or 0. */
bool convert_operand(operand *out, int32_t dtype, bool saturate, void *stream);

/* Gives a view that has been taken the dtype of its ndmove.Bits. */
bool relabel_operand(operand *out);

/* Describes a DLPack capsule of either kind, and gives false for any other object. Never raises. */
bool read_capsule(PyObject *capsule, dl_versioned *export);

/* The first byte of a view that has elements, and the one past its last. */
void find_span(const ndm_view *view, uintptr_t *low, uintptr_t *high);

/* Safe while an exception is set. */
void drop_operand(operand *taken);

/* ---- torch.c ---- */

/* Before large work on the host. */
bool adopt_torch_threads(void);

/* The rest need this, which needs PyTorch to have been imported. */
bool init_torch(void);

/* Whether a tensor's meaning is all in the bytes of its view, and those exist. Never raises. */
bool is_plain_torch(PyObject *tensor, const ndm_view *view, recent_answers *recent);

/* Whether it is neither a negated nor a conjugated view. */
bool has_no_sign_bits(PyObject *tensor);

/* Tells autograd that the tensors of a list have been written. */
bool note_torch_writes(PyObject *tensors);

/* ---- torch_scratch.c ---- */

/* The scratch of one call, from PyTorch's allocator on its current stream. Needs no GIL. */
typedef struct torch_scratch {
    const dl_exchange_api *api;
    int device;
    struct scratch_block *blocks; /* starts as NULL */
} torch_scratch;
ndm_allocator torch_allocator(torch_scratch *scratch);

/* ---- torch_kernels.c ---- */

PyObject *py_torch_kernel(PyObject *module, PyObject *parts);

/* ---- pinned.c ---- */

/* The context that pins memory for a GPU. It lasts as long as the process. */
ndm_context *pinning_context(int device);

/* A dense tensor that is not initialised. Needs no GIL. */
ndm_status new_pinned_tensor(ndm_context *pinner, ndm_tensor **out, int32_t dtype, int32_t rank,
                             const int64_t *shape);

/* ---- streams.c ---- */

enum { MAX_STREAMS = 8 };

/* Where a call runs, and what it is ordered with. Starts as zeros. */
typedef struct stream_plan {
    void *stream;
    bool is_given; /* by the caller */
    int other_count;
    void *others[MAX_STREAMS]; /* the operands' current streams, but for `stream` */
} stream_plan;

bool plan_streams(stream_plan *plan, int device, const operand *operands, Py_ssize_t count);

/* These two need no GIL. The first puts the context on the plan's stream, behind the others. The
 * second makes the others wait for `done`, unless the caller chose the stream. */
ndm_status start_on_stream(ndm_context *ctx, const stream_plan *plan);
void rejoin_streams(ndm_context *ctx, const stream_plan *plan, const ndm_event *done);

/* ---- held.c ---- */

bool init_held(void);

/* Lets go of the operands of asynchronous calls that have ended. */
bool release_finished(void);

/* Whether the operand of an asynchronous call on `stream` must be kept alive until it ends. */
bool needs_holding(const operand *taken, void *stream);

/* Takes over `done`, also on failure. */
bool hold_operands(const operand *operands, Py_ssize_t count, void *stream, ndm_event *done);

/* Waits for the asynchronous calls that conflict with these operands on the host. Those on
 * `stream` are left out if `in_stream_order`. */
bool await_host_operands(const operand *operands, Py_ssize_t count, bool in_stream_order,
                         void *stream);

PyObject *py_event_is_done(PyObject *module, PyObject *event);
PyObject *py_event_wait(PyObject *module, PyObject *event);

/* ---- call.c ---- */

/* One call of the library. Starts as zeros, but for the first two fields. */
typedef struct call {
    operand *operands; /* the destinations come first */
    ndm_view *views;   /* one for each */
    Py_ssize_t count, dst_count;

    PyObject *given[PARAMETERS];
    ndm_options options;
    stream_plan streams;
    int device;
    int32_t result_dtype; /* for a call with no destination, or 0 */
    bool fills;           /* a source on the host is read during the call */
    bool writes_despite_bad_index;
    bool is_torch_kernel;
    const dl_exchange_api *exchange; /* that of its last array */
    void *detail;                    /* the operation's own */
} call;

/* Parses the arguments, and reads the options and the stream. */
bool begin_call(call *c, arguments args, const signature *expected);

/* Declares a call with room for its operands. Views are large, so they are not zeroed. */
#define DECLARE_CALL_OF(c, room) \
    operand c##_operands[room];  \
    ndm_view c##_views[room];    \
    call c = {c##_operands, c##_views}
#define DECLARE_CALL(c) DECLARE_CALL_OF(c, 4)

operand *add_operand(call *c, PyObject *object, role as, const char *name, Py_ssize_t number);

/* Locates the operands, and sets c->device to the first GPU among them, or else to HOST. */
bool locate_operands(call *c);

/* Chooses the stream, and gives every operand its view. */
bool take_operands(call *c);

/* Runs `operation` without the GIL. */
bool run_call(call *c, ndm_status (*operation)(ndm_context *, call *));

/* The last three steps together. */
bool take_and_run(call *c, ndm_status (*operation)(ndm_context *, call *));

/* Drops the operands. Gives None if `fine`, else NULL. */
PyObject *end_call(call *c, bool fine);

/* ---- foreign.c ---- */

/* end_call for an operation that only moves elements, and so can take any dtype as bytes. */
PyObject *end_call_or_retry(call *c, bool fine, const char *function);
PyObject *py_foreign_dlpack_dtype(PyObject *module, PyObject *capsule);

/* ---- moves.c ---- */

PyObject *call_move(arguments args);
PyObject *call_index_dot(arguments args);
PyObject *call_group(arguments args);
PyObject *call_nonzero(arguments args);

/* ---- scaled.c ---- */

PyObject *call_scaled_cast(arguments args, bool quantizes);
PyObject *call_tensor_scale(arguments args);
PyObject *py_recipe(PyObject *module, PyObject *args);

/* ---- tiles.c ---- */

PyObject *call_tile_scales(arguments args);

/* ---- checking.c ---- */

PyObject *py_compare(PyObject *module, PyObject *args);
PyObject *py_digest(PyObject *module, PyObject *args);

/* ---- operations.c ---- */

extern PyMethodDef module_functions[];

/* A complete copy of an ndmove.Tensor on a device. */
ndm_tensor *copy_tensor(PyObject *tensor, int device);

/* ---- tensor.c ---- */

PyObject *create_tensor_type(void);

/* Takes over the reference, also on failure. */
PyObject *wrap_tensor(ndm_tensor *tensor);

/* The tensor inside an ndmove.Tensor; NULL, with no exception, for any other object. */
ndm_tensor *unwrap_tensor(PyObject *object);

/* Whether another library may be working on an ndmove.Tensor. */
bool was_exported(PyObject *tensor);

/* A capsule that deletes `managed` unless a consumer takes it. Deletes it on failure too. */
PyObject *wrap_export(void *managed, bool versioned);

#endif
