/* ndmove.Tensor: the producer's side of the DLPack protocol. */
#include "binding.h"

typedef struct tensor_object {
    PyObject base;
    ndm_tensor *tensor;
    bool was_exported;
} tensor_object;

static PyTypeObject *tensor_type;

/* Without the GIL, since giving much memory back takes time. */
static void release_tensor(ndm_tensor *tensor) { WITHOUT_GIL(ndm_tensor_release(tensor)); }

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

bool was_exported(PyObject *tensor) { return ((tensor_object *)tensor)->was_exported; }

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
    return tuple_of(view_of(self)->rank, view_of(self)->shape);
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

static void delete_export(void *managed, bool versioned)
{
    void (*deleter)(void *) =
        versioned ? ((dl_versioned *)managed)->deleter : ((dl_managed *)managed)->deleter;
    if (deleter)
        deleter(managed);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void destroy_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, VERSIONED_CAPSULE))
        delete_export(PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE), true);
    else if (PyCapsule_IsValid(capsule, PLAIN_CAPSULE))
        delete_export(PyCapsule_GetPointer(capsule, PLAIN_CAPSULE), false);
}

PyObject *wrap_export(void *managed, bool versioned)
{
    PyObject *capsule =
        PyCapsule_New(managed, versioned ? VERSIONED_CAPSULE : PLAIN_CAPSULE, destroy_capsule);
    if (!capsule)
        delete_export(managed, versioned);
    return capsule;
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
        ((dl_versioned *)managed)->flags |= DL_IS_COPIED;
    return wrap_export(managed, versioned);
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
    if (PyErr_Occurred() || (!no_wait && !read_stream(consumer, &stream)))
        return NULL;
    bool moves = type != device_type(view) || ordinal != view->device;
    if (moves && (copy == Py_False || (type != DL_CPU && type != DL_CUDA)))
        return PyErr_Format(PyExc_BufferError, "%R cannot go to DLPack device %R%s", self, device,
                            copy == Py_False ? " without a copy" : "");
    if (moves || copy == Py_True) {
        ndm_tensor *copied = copy_tensor(self, type == DL_CPU ? HOST : ordinal);
        PyObject *capsule = copied ? new_capsule(copied, major >= 1, true) : NULL;
        release_tensor(copied);
        return capsule;
    }
    if (!no_wait && !succeeded(ndm_tensor_order_stream(unwrap_tensor(self), stream)))
        return NULL;
    ((tensor_object *)self)->was_exported = true;
    return new_capsule(unwrap_tensor(self), major >= 1, false);
}

static PyObject *as_numpy(PyObject *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO:__array__", names, &dtype, &copy))
        return NULL;
    if (view_of(self)->memory != NDM_HOST)
        return PyErr_Format(PyExc_TypeError, "%R is on a GPU: call ndmove.to_host on it first",
                            self);
    return PyObject_CallMethod(arrays_module, "as_numpy", "ONOO", self,
                               PyLong_FromVoidPtr(view_of(self)->data), dtype, copy);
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
        {"__array__", (PyCFunction)(void (*)(void))as_numpy, METH_VARARGS | METH_KEYWORDS,
         "__array__($self, dtype=None, copy=None)\n--\n\nA NumPy array that shares a host tensor's "
         "memory."},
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
