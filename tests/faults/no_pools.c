/* A card without memory pools, such as a virtual GPU. The program is linked so that the library is
 * told that this card has none. */
#include "tests/faults/tap.h"
#include "tools/verify/generator/kinds.h"
#include "tools/verify/run.h"

#include <cuda_runtime_api.h>
#include <ndmove/dlpack.h>

typedef cudaError_t attribute_function(int *, enum cudaDeviceAttr, int);
attribute_function real_attribute __asm__("__real_cudaDeviceGetAttribute"), deny_pools
    __asm__("__wrap_cudaDeviceGetAttribute");
cudaError_t count_pool_free(void *memory, cudaStream_t stream) __asm__("__wrap_cudaFreeAsync");

static int pool_frees;

cudaError_t deny_pools(int *value, enum cudaDeviceAttr attribute, int device)
{
    cudaError_t error = real_attribute(value, attribute, device);
    *value = attribute == cudaDevAttrMemoryPoolsSupported ? 0 : *value;
    return error;
}

cudaError_t count_pool_free(void *memory, cudaStream_t stream)
{
    (void)memory, (void)stream;
    pool_frees++;
    return cudaErrorNotSupported;
}

static const char *run_cases(ndm_context *ctx)
{
    static run_totals t;
    for (int number = 0; number < 10 * case_kind_count; number++) {
        test_case c;
        bool passed = case_generate(&c, DEFAULT_SEED, number) && case_run(ctx, &c, &t);
        case_free(&c);
        if (!passed)
            return problem("case %d: %s", number, t.failure);
    }
    return NULL;
}

/* Together they are far larger than any card. */
static const char *drop_tensors(ndm_context *ctx)
{
    for (int round = 0; round < 1000; round++) {
        ndm_tensor *tensor = NULL;
        if (ndm_tensor_empty(ctx, &tensor, NDM_U8, 1, &(int64_t){1 << 30}) != NDM_OK)
            return ndm_last_error();
        ndm_tensor_release(tensor);
    }
    return ndm_trim(ctx) == NDM_OK ? NULL : ndm_last_error();
}

int main(void)
{
    const char *title = "a card without memory pools works";
    ndm_context *ctx = tap_open("cuda", title);
    if (ctx) {
        const char *found = run_cases(ctx);
        found = found ? found : drop_tensors(ctx);
        ndm_close(ctx);
        tap_report("cuda", title, found || !pool_frees ? found : "a pool was used");
    }
    return tap_finish();
}
