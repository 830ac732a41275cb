/* A decode step that is captured in a CUDA graph once, and replayed for each token. Its position
 * lives on the GPU: a window reads it when the work runs, and the step itself advances it. */
#include <cuda_runtime_api.h>
#include <ndmove/ndmove.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEADS = 2, LENGTH = 12, HEAD_SIZE = 4, VOCABULARY = 7, FIRST_TOKEN = 1, TOKEN_AXIS = 1 };
enum { EXIT_NO_GPU = 77 };

typedef struct decoder {
    ndm_view keys, successors; /* the model: each token's key, and the token that follows it */
    ndm_view token, key;       /* of this step */
    ndm_view cache;            /* bf16 (HEADS, LENGTH, HEAD_SIZE) */
    ndm_view start;            /* where the key goes: [0, position, 0] */
    ndm_view token_axis, one;  /* for start[TOKEN_AXIS] += 1 */
} decoder;

static void fail(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    exit(EXIT_FAILURE);
}

static void must(ndm_status status)
{
    if (status != NDM_OK)
        fail(ndm_last_error());
}

static void must_cuda(cudaError_t error)
{
    if (error != cudaSuccess)
        fail(cudaGetErrorString(error));
}

/* These are whole numbers that bf16 holds exactly. */
static int32_t key_of(int head, int token, int k) { return 100 * head + 10 * token + k; }
static int32_t successor_of(int token) { return (3 * token + 2) % VOCABULARY; }

/* An array on the GPU, cast from i32 values. */
static ndm_view upload(ndm_context *ctx, void *values, int32_t dtype, int32_t rank,
                       const int64_t *shape)
{
    ndm_view host, array;
    must(ndm_view_wrap(&host, values, NDM_I32, rank, shape, NDM_ROW_MAJOR));
    must(ndm_alloc(ctx, &array, dtype, rank, shape));
    must(ndm_copy(ctx, &array, &host, NULL));
    return array;
}

static void open_decoder(ndm_context *ctx, decoder *d)
{
    int32_t keys[HEADS][VOCABULARY][HEAD_SIZE], successors[VOCABULARY];
    for (int token = 0; token < VOCABULARY; token++) {
        successors[token] = successor_of(token);
        for (int head = 0; head < HEADS; head++)
            for (int k = 0; k < HEAD_SIZE; k++)
                keys[head][token][k] = key_of(head, token, k);
    }
    d->keys = upload(ctx, keys, NDM_F32, 3, (int64_t[]){HEADS, VOCABULARY, HEAD_SIZE});
    d->successors = upload(ctx, successors, NDM_I32, 1, (int64_t[]){VOCABULARY});
    d->token = upload(ctx, &(int32_t){FIRST_TOKEN}, NDM_I32, 1, (int64_t[]){1});
    d->start = upload(ctx, (int32_t[]){0, 0, 0}, NDM_I32, 1, (int64_t[]){3});
    d->token_axis = upload(ctx, &(int32_t){TOKEN_AXIS}, NDM_I32, 0, NULL);
    d->one = upload(ctx, &(int32_t){1}, NDM_I32, 0, NULL);
    must(ndm_alloc(ctx, &d->key, NDM_F32, 3, (int64_t[]){HEADS, 1, HEAD_SIZE}));
    must(ndm_alloc(ctx, &d->cache, NDM_BF16, 3, (int64_t[]){HEADS, LENGTH, HEAD_SIZE}));
}

static void close_decoder(ndm_context *ctx, decoder *d)
{
    ndm_view *arrays[] = {&d->keys,  &d->successors, &d->token,      &d->key,
                          &d->cache, &d->start,      &d->token_axis, &d->one};
    for (size_t k = 0; k < sizeof arrays / sizeof arrays[0]; k++)
        ndm_free(ctx, arrays[k]);
}

static cudaGraphExec_t capture_step(ndm_context *ctx, const decoder *d, cudaStream_t stream)
{
    const ndm_options async = {.flags = NDM_ASYNC};
    cudaGraph_t graph = NULL;
    cudaGraphExec_t step = NULL;
    must_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    must(ndm_index_select(ctx, &d->key, &d->keys, TOKEN_AXIS, &d->token, &async));
    must(ndm_copy_window(ctx, &d->cache, &d->start, &d->key, NULL, d->key.shape, &async));
    must(ndm_index_add(ctx, &d->start, &d->one, 0, &d->token_axis, &async));
    must(ndm_index_select(ctx, &d->token, &d->successors, 0, &d->token, &async));
    must_cuda(cudaStreamEndCapture(stream, &graph));
    must_cuda(cudaGraphInstantiate(&step, graph, 0));
    must_cuda(cudaGraphDestroy(graph));
    return step;
}

static void check_cache(ndm_context *ctx, const ndm_view *cache)
{
    int32_t got[HEADS][LENGTH][HEAD_SIZE];
    ndm_view host;
    must(ndm_view_wrap(&host, got, NDM_I32, cache->rank, cache->shape, NDM_ROW_MAJOR));
    must(ndm_copy(ctx, &host, cache, NULL));
    for (int at = 0, token = FIRST_TOKEN; at < LENGTH; at++, token = successor_of(token))
        for (int head = 0; head < HEADS; head++)
            for (int k = 0; k < HEAD_SIZE; k++)
                if (got[head][at][k] != key_of(head, token, k))
                    fail("The cache holds a wrong key");
    printf("The cache holds the keys of all %d tokens\n", LENGTH);
}

static void decode(ndm_context *ctx, const decoder *d, cudaStream_t stream)
{
    cudaGraphExec_t step = capture_step(ctx, d, stream);
    for (int at = 0; at < LENGTH; at++)
        must_cuda(cudaGraphLaunch(step, stream));
    must(ndm_sync(ctx));

    /* With the cache full, a step writes nothing to it, and the next ndm_sync says why. */
    must_cuda(cudaGraphLaunch(step, stream));
    if (ndm_sync(ctx) != NDM_ERR_INDEX)
        fail("A step past the end of the cache was not reported");
    printf("One step too many: %s\n", ndm_last_error());
    must_cuda(cudaGraphExecDestroy(step));
}

int main(void)
{
    ndm_context *ctx = NULL;
    cudaStream_t stream = NULL;
    decoder d;
    if (ndm_open(&ctx, "cuda") != NDM_OK) {
        fprintf(stderr, "%s\n", ndm_last_error());
        return EXIT_NO_GPU;
    }
    must_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    must(ndm_set_stream(ctx, stream));
    open_decoder(ctx, &d);
    decode(ctx, &d, stream);
    check_cache(ctx, &d.cache);

    close_decoder(ctx, &d);
    ndm_close(ctx);
    must_cuda(cudaStreamDestroy(stream));
    return 0;
}
