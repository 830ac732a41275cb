/* Tensors in pinned memory. Any thread may drop one, so their contexts are never lent to calls. */
#include "binding.h"

static const char context_capsule[] = "ndmove.context";

typedef struct pinned {
    dl_managed managed;
    ndm_context *pinner;
    ndm_view view;
} pinned;

ndm_context *pinning_context(int device)
{
    static PyObject *by_name;
    char name[32];
    ndm_context *ctx = NULL;
    PyOS_snprintf(name, sizeof name, "cuda:%d", device);
    if (!by_name && !(by_name = PyDict_New()))
        return NULL;
    PyObject *capsule = PyDict_GetItemString(by_name, name);
    if (capsule)
        return PyCapsule_GetPointer(capsule, context_capsule);
    if (!succeeded(ndm_open(&ctx, name)))
        return NULL;
    capsule = PyCapsule_New(ctx, context_capsule, NULL);
    bool stored = capsule && PyDict_SetItemString(by_name, name, capsule) == 0;
    Py_XDECREF(capsule);
    if (!stored)
        ndm_close(ctx);
    return stored ? ctx : NULL;
}

/* Another library may still be copying to or from the memory, on any stream. */
static void delete_pinned(void *managed)
{
    pinned *block = managed;
    ndm_wait_device(block->pinner);
    ndm_free_pinned(block->pinner, &block->view);
    free(block);
}

/* DLPack's name for the dtype is taken from the export of a tensor with no elements. */
static ndm_status describe(pinned *block)
{
    ndm_view *view = &block->view, none;
    ndm_tensor *like = NULL;
    dl_managed *exported = NULL;
    ndm_status status = ndm_view_wrap(&none, NULL, view->dtype, 1, &(int64_t){0}, NDM_ROW_MAJOR);
    if (status == NDM_OK)
        status = ndm_to_host(block->pinner, &like, &none, 0, NULL);
    if (status == NDM_OK)
        status = ndm_tensor_to_dlpack(like, (void *)&exported);
    if (status == NDM_OK) {
        const dl_tensor *type = &exported->tensor;
        block->managed = (dl_managed){{view->data, DL_CPU, 0, view->rank, type->type_code,
                                       type->type_bits, 1, view->shape, view->strides},
                                      block,
                                      delete_pinned};
        exported->deleter(exported);
    }
    ndm_tensor_release(like);
    return status;
}

ndm_status new_pinned_tensor(ndm_context *pinner, ndm_tensor **out, int32_t dtype, int32_t rank,
                             const int64_t *shape)
{
    pinned *block = malloc(sizeof *block);
    if (!block)
        return NDM_ERR_MEMORY;
    block->pinner = pinner;
    ndm_status status = ndm_alloc_pinned(pinner, &block->view, dtype, rank, shape);
    if (status != NDM_OK) {
        free(block);
        return status;
    }
    status = describe(block);
    if (status == NDM_OK)
        status = ndm_tensor_from_dlpack(out, (void *)&block->managed);
    if (status != NDM_OK)
        delete_pinned(block);
    return status;
}
