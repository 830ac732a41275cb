/* Linked around the library with --wrap, to show that the conformance suite can fail.
 * NDM_PLANTED_FAULT picks the fault. */
#include <ndmove/ndmove.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef ndm_status fill_function(ndm_context *, const ndm_view *, const ndm_view *,
                                 const ndm_options *);
typedef ndm_status index_function(ndm_context *, const ndm_view *, const ndm_view *, int32_t,
                                  const ndm_view *, const ndm_options *);

/* The linker gives these names. */
fill_function real_fill __asm__("__real_ndm_fill"), faulty_fill __asm__("__wrap_ndm_fill");
fill_function real_copy __asm__("__real_ndm_copy"), faulty_copy __asm__("__wrap_ndm_copy");
index_function real_scatter_add __asm__("__real_ndm_scatter_add"), faulty_scatter_add
    __asm__("__wrap_ndm_scatter_add");

static bool planted(const char *fault)
{
    const char *chosen = getenv("NDM_PLANTED_FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

/* Goes through f32 on the way from f64 to bf16, or skips copies of a million elements or more. */
ndm_status faulty_copy(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                       const ndm_options *opt)
{
    ndm_view single;
    if (planted("skips") && dst->rank > 1 && ndm_view_count(dst) >= 1000000)
        return NDM_OK;
    if (!planted("rounds-twice") || src->dtype != NDM_F64 || dst->dtype != NDM_BF16 ||
        ndm_alloc(ctx, &single, NDM_F32, src->rank, src->shape) != NDM_OK)
        return real_copy(ctx, dst, src, opt);
    real_copy(ctx, &single, src, opt);
    ndm_status status = real_copy(ctx, dst, &single, opt);
    ndm_free(ctx, &single);
    return status;
}

/* Fills one element past the end of a vector. */
ndm_status faulty_fill(ndm_context *ctx, const ndm_view *dst, const ndm_view *value,
                       const ndm_options *opt)
{
    ndm_view longer = *dst;
    if (planted("overruns") && dst->rank == 1 && dst->shape[0] > 1)
        longer.shape[0]++;
    return real_fill(ctx, &longer, value, opt);
}

/* Adds a vector's updates backwards. */
ndm_status faulty_scatter_add(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                              int32_t axis, const ndm_view *index, const ndm_options *opt)
{
    ndm_view backward_src = *src, backward_index = *index;
    if (planted("reorders") && src->rank == 1 && index->rank == 1 &&
        opt->index_mode != NDM_INDEX_CHECK && opt->index_mode != NDM_INDEX_STRICT) {
        ndm_view_slice(&backward_src, src, 0, NDM_OPEN_END, NDM_OPEN_END, -1);
        ndm_view_slice(&backward_index, index, 0, NDM_OPEN_END, NDM_OPEN_END, -1);
    }
    return real_scatter_add(ctx, dst, &backward_src, axis, &backward_index, opt);
}
