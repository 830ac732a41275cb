/* Owning tensors, and DLPack in and out.
 *
 * This header needs no DLPack header. Any from version 0.6 on may be included before or after it.
 */
#ifndef NDMOVE_DLPACK_H
#define NDMOVE_DLPACK_H

#include <ndmove/ndmove.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;
struct DLManagedTensorVersioned;

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* ---- Borrowing ----
 *
 * CPU and pinned tensors become NDM_HOST views, and CUDA and managed ones NDM_CUDA. Lanes become a
 * last axis. Another device or major version is NDM_ERR_UNSUPPORTED, and another dtype
 * NDM_ERR_DTYPE. */

/* `dl_tensor` is a const DLTensor *, a type that cannot be declared ahead. */
ndm_status ndm_view_from_dlpack(ndm_view *out, const void *dl_tensor);

/* Also checks the version, and keeps the read-only flag. */
ndm_status ndm_view_from_dlpack_versioned(ndm_view *out,
                                          const struct DLManagedTensorVersioned *managed);

/* ---- Tensors ----
 *
 * A tensor owns its memory, shape and strides, and counts references. It belongs to no context: it
 * outlives the one that made it, and any thread may use, retain or release it. */

typedef struct ndm_tensor ndm_tensor;

/* Lasts as long as the tensor. NULL for NULL. */
const ndm_view *ndm_tensor_view(const ndm_tensor *tensor);

/* Adds a reference, and returns `tensor`. */
ndm_tensor *ndm_tensor_retain(ndm_tensor *tensor);

/* Drops a reference; NULL is allowed. The last one gives the memory up, but only after the
 * NDM_ASYNC calls made in its lifetime, on any context, have ended:
 *
 * - Memory that ndmove allocated is freed in stream order, without waiting.
 * - An imported tensor waits, and then calls its deleter, on this thread and under no lock.
 * - A GPU tensor that was ever exported may still be in use on its consumer's streams, so it is
 *   set aside, without waiting. It is given up after a wait for the whole device, by the next
 *   ndm_sync, ndm_trim or ndm_close on its GPU, or by a later allocation if much has been set
 * aside.
 *
 * Your own kernels, and replays of graphs, are yours to wait for. */
void ndm_tensor_release(ndm_tensor *tensor);

/* Waits until none of those calls can still be using the tensor. */
ndm_status ndm_tensor_wait(const ndm_tensor *tensor);

/* 1 if ndm_tensor_wait would not have to wait, else 0. */
int32_t ndm_tensor_is_idle(const ndm_tensor *tensor);

/* Makes later work on `stream`, a cudaStream_t, wait for those calls instead. Call it before a GPU
 * tensor goes to a consumer on another stream. A host tensor is waited for here. */
ndm_status ndm_tensor_order_stream(const ndm_tensor *tensor, void *stream);

/* The functions below give a new reference in `*out`, or NULL on failure. */

/* A dense row-major tensor, not initialised, in the context's own memory. On a GPU it is allocated
 * in the order of the context's stream, without waiting. */
ndm_status ndm_tensor_empty(ndm_context *ctx, ndm_tensor **out, int32_t dtype, int32_t rank,
                            const int64_t *shape);

/* A dense row-major copy of any view, as `dtype`, or as its own if that is 0. The first puts it in
 * the context's own memory, and the second in pageable host memory. `opt` is as for ndm_copy. */
ndm_status ndm_to_device(ndm_context *ctx, ndm_tensor **out, const ndm_view *src, int32_t dtype,
                         const ndm_options *opt);
ndm_status ndm_to_host(ndm_context *ctx, ndm_tensor **out, const ndm_view *src, int32_t dtype,
                       const ndm_options *opt);

/* These take ownership of `managed` if they succeed. If they fail, it is still the caller's. */
ndm_status ndm_tensor_from_dlpack(ndm_tensor **out, struct DLManagedTensor *managed);
ndm_status ndm_tensor_from_dlpack_versioned(ndm_tensor **out,
                                            struct DLManagedTensorVersioned *managed);

/* ---- Exporting ----
 *
 * The result holds a reference, which its deleter drops. It keeps an imported tensor's device type.
 * A DLManagedTensor cannot say "read-only", so there such a tensor is NDM_ERR_UNSUPPORTED. */

ndm_status ndm_tensor_to_dlpack(ndm_tensor *tensor, struct DLManagedTensor **out);
ndm_status ndm_tensor_to_dlpack_versioned(ndm_tensor *tensor,
                                          struct DLManagedTensorVersioned **out);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
