/* ndmove.Tensor: the producer's side of the DLPack protocol. */
#include "binding.h"

const char plain_capsule[] = "dltensor", versioned_capsule[] = "dltensor_versioned";

typedef struct tensor_object {
    PyObject base;
    ndm_tensor *tensor;
} tensor_object;

static PyTypeObject *tensor_type;

void release_tensor(ndm_tensor *tensor)
{
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    if (!tensor)
        return;
    PyErr_Fetch(&type, &value, &traceback); /* a deleter may run Python code */
    WITHOUT_GIL(ndm_tensor_release(tensor));
    PyErr_Restore(type, value, traceback);
}

PyObject *wrap_tensor(ndm_tensor *tensor)
{
    PyObject *self = PyType_GenericAlloc(tensor_type, 0);
    if (self)
        ((tensor_object *)self)->tensor = tensor;
    else
        release_tensor(tensor);
    return self;
}

ndm_tensor *unwrap_tensor(PyObject *object)
{
    return Py_TYPE(object) == tensor_type ? ((tensor_object *)object)->tensor : NULL;
}

static const ndm_view *view_of(PyObject *self) { return ndm_tensor_view(unwrap_tensor(self)); }

static void dealloc(PyObject *self)
{
    release_tensor(unwrap_tensor(self));
    PyObject_Free(self);
    Py_DECREF(tensor_type);
}

static PyObject *get_shape(PyObject *self, void *unused)
{
    (void)unused;
    const ndm_view *view = view_of(self);
    PyObject *shape = PyTuple_New(view->rank);
    for (int axis = 0; shape && axis < view->rank; axis++) {
        PyObject *extent = PyLong_FromLongLong(view->shape[axis]);
        if (!extent || PyTuple_SetItem(shape, axis, extent) != 0)
            Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *get_dtype(PyObject *self, void *unused)
{
    (void)unused;
    return PyUnicode_FromString(ndm_dtype_name(view_of(self)->dtype));
}

static PyObject *get_device(PyObject *self, void *unused)
{
    (void)unused;
    const ndm_view *view = view_of(self);
    return view->memory == NDM_HOST ? PyUnicode_FromString("cpu")
                                    : PyUnicode_FromFormat("cuda:%d", view->device);
}

static PyObject *repr(PyObject *self)
{
    PyObject *shape = get_shape(self, NULL), *device = shape ? get_device(self, NULL) : NULL;
    PyObject *text = device
                         ? PyUnicode_FromFormat("ndmove.Tensor(shape=%R, dtype='%s', device=%R)",
                                                shape, ndm_dtype_name(view_of(self)->dtype), device)
                         : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(device);
    return text;
}

static int device_type(const ndm_view *view) { return view->memory == NDM_HOST ? DL_CPU : DL_CUDA; }

static PyObject *dlpack_device(PyObject *self, PyObject *unused)
{
    (void)unused;
    return Py_BuildValue("(ii)", device_type(view_of(self)), view_of(self)->device);
}

/* The start of a DLManagedTensorVersioned, and the whole of a DLManagedTensor. */
typedef struct versioned_head {
    uint32_t version[2];
    void *manager;
    void (*deleter)(void *);
    uint64_t flags;
} versioned_head;

typedef struct plain_managed {
    uint64_t dl_tensor[6];
    void *manager;
    void (*deleter)(void *);
} plain_managed;

enum { DL_IS_COPIED = 2 };

static void delete_export(void *managed, bool versioned)
{
    WITHOUT_GIL((versioned ? ((versioned_head *)managed)->deleter
                           : ((plain_managed *)managed)->deleter)(managed));
}

/* A consumer renames the capsule when it takes the tensor over. */
static void destroy_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, versioned_capsule))
        delete_export(PyCapsule_GetPointer(capsule, versioned_capsule), true);
    else if (PyCapsule_IsValid(capsule, plain_capsule))
        delete_export(PyCapsule_GetPointer(capsule, plain_capsule), false);
}

static PyObject *new_capsule(ndm_tensor *tensor, bool versioned, bool copied)
{
    struct DLManagedTensor *plain = NULL;
    struct DLManagedTensorVersioned *with_version = NULL;
    if (!succeeded(versioned ? ndm_tensor_to_dlpack_versioned(tensor, &with_version)
                             : ndm_tensor_to_dlpack(tensor, &plain)))
        return NULL;
    void *managed = versioned ? (void *)with_version : (void *)plain;
    if (versioned && copied)
        ((versioned_head *)managed)->flags |= DL_IS_COPIED;
    PyObject *capsule =
        PyCapsule_New(managed, versioned ? versioned_capsule : plain_capsule, destroy_capsule);
    if (!capsule)
        delete_export(managed, versioned);
    return capsule;
}

/* A complete copy on the host, or on a GPU. */
static ndm_tensor *copy_to(PyObject *self, int type, int ordinal)
{
    operand both[2] = {
        {.view = {.memory = type == DL_CUDA ? NDM_CUDA : NDM_HOST, .device = ordinal}}};
    ndm_tensor *copy = NULL;
    ndm_status status = NDM_OK;
    ndm_context *ctx =
        take_operand(&both[1], self, "the tensor", NULL, false) ? context_for(both, 2) : NULL;
    if (ctx)
        WITHOUT_GIL(status = (type == DL_CUDA ? ndm_to_device
                                              : ndm_to_host)(ctx, &copy, &both[1].view, 0, NULL));
    succeeded(status);
    drop_operand(&both[1]);
    return copy;
}

static PyObject *dlpack(PyObject *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *consumer = Py_None, *max_version = Py_None, *device = Py_None, *copy = Py_None;
    const ndm_view *view = view_of(self);
    int major = 0, minor = 0, type = device_type(view), ordinal = view->device;
    void *stream = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOO:__dlpack__", names, &consumer,
                                     &max_version, &device, &copy) ||
        (max_version != Py_None && !PyArg_Parse(max_version, "(ii):max_version", &major, &minor)) ||
        (device != Py_None && !PyArg_Parse(device, "(ii):dl_device", &type, &ordinal)))
        return NULL;
    bool no_wait = PyLong_Check(consumer) && PyLong_AsLongLong(consumer) == -1;
    if (PyErr_Occurred() || (!no_wait && !parse_stream(consumer, &stream)))
        return NULL;
    bool moves = type != device_type(view) || ordinal != view->device;
    if (moves && (copy == Py_False || (type != DL_CPU && type != DL_CUDA)))
        return PyErr_Format(PyExc_BufferError, "%R cannot go to DLPack device %R%s", self, device,
                            copy == Py_False ? " without a copy" : "");
    if (moves || copy == Py_True) {
        ndm_tensor *copied = copy_to(self, type, ordinal);
        PyObject *capsule = copied ? new_capsule(copied, major >= 1, true) : NULL;
        release_tensor(copied);
        return capsule;
    }
    if (!no_wait && !succeeded(ndm_tensor_order_stream(unwrap_tensor(self), stream)))
        return NULL;
    return new_capsule(unwrap_tensor(self), major >= 1, false);
}

PyObject *create_tensor_type(void)
{
    static PyGetSetDef properties[] = {
        {"shape", get_shape, NULL, "The extents, as a tuple.", NULL},
        {"dtype", get_dtype, NULL, "The dtype's name, such as 'bf16'.", NULL},
        {"device", get_device, NULL, "'cpu' or 'cuda:N'.", NULL},
        {NULL}};
    static PyMethodDef methods[] = {
        {"__dlpack__", (PyCFunction)(void (*)(void))dlpack, METH_VARARGS | METH_KEYWORDS,
         "__dlpack__($self, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
         "Export the tensor, and make `stream` wait for the work queued on it."},
        {"__dlpack_device__", dlpack_device, METH_NOARGS, "DLPack's device type and number."},
        {NULL}};
    static PyType_Slot slots[] = {
        {Py_tp_doc, "A dense array that ndmove owns. Hand it to any from_dlpack."},
        {Py_tp_dealloc, __extension__(void *) dealloc},
        {Py_tp_repr, __extension__(void *) repr},
        {Py_tp_getset, properties},
        {Py_tp_methods, methods},
        {0, NULL}};
    static PyType_Spec spec = {
        "ndmove.Tensor", sizeof(tensor_object), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE, slots};
    if (!tensor_type)
        tensor_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return (PyObject *)tensor_type;
}
