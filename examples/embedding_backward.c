/* The backward pass of an embedding: each token's gradient is added to its row of the table. Common
 * tokens come many times, so the rounding depends on the order of the additions. ndmove keeps that
 * order, and the checksum is the same on the GPU and the CPU, on every run. */
#include <inttypes.h>
#include <ndmove/ndmove.h>
#include <stdio.h>
#include <stdlib.h>

enum { VOCABULARY = 4096, WIDTH = 256, SEQUENCES = 8, LENGTH = 1024, TOKENS = SEQUENCES * LENGTH };
enum { PADDING = -1 };

static void must(ndm_status status)
{
    if (status != NDM_OK) {
        fprintf(stderr, "%s\n", ndm_last_error());
        exit(EXIT_FAILURE);
    }
}

static ndm_view wrap(void *data, int32_t dtype, int32_t rank, const int64_t *shape)
{
    ndm_view view;
    must(ndm_view_wrap(&view, data, dtype, rank, shape, NDM_ROW_MAJOR));
    return view;
}

/* 24 bits that are the same on every machine, which those of rand() are not. */
static int32_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (int32_t)(*state >> 40);
}

/* Low tokens are far more common than high ones, and each sequence is shorter than the last. */
static ndm_view make_tokens(uint64_t *state)
{
    static int32_t tokens[TOKENS];
    for (int k = 0; k < TOKENS; k++) {
        int32_t bits = next_random(state);
        int length = LENGTH - k / LENGTH * 50;
        tokens[k] = k % LENGTH < length ? (bits % VOCABULARY) >> (bits / VOCABULARY % 12) : PADDING;
    }
    return wrap(tokens, NDM_I32, 2, (int64_t[]){SEQUENCES, LENGTH});
}

static ndm_view make_output_gradient(uint64_t *state)
{
    static float values[TOKENS * WIDTH];
    for (int k = 0; k < TOKENS * WIDTH; k++)
        values[k] = (float)(next_random(state) - (1 << 23)) / (1 << 23);
    return wrap(values, NDM_F32, 3, (int64_t[]){SEQUENCES, LENGTH, WIDTH});
}

/* FNV-1a over the elements' bits, so that the last place of every sum counts. */
static uint64_t checksum(ndm_context *ctx, const ndm_view *gradient)
{
    static uint32_t bits[VOCABULARY * WIDTH];
    ndm_view host = wrap(bits, NDM_F32, gradient->rank, gradient->shape);
    must(ndm_copy(ctx, &host, gradient, NULL));
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (int k = 0; k < VOCABULARY * WIDTH; k++)
        hash = (hash ^ bits[k]) * UINT64_C(0x100000001B3);
    return hash;
}

int main(void)
{
    ndm_context *ctx = NULL;
    must(ndm_open(&ctx, NULL));
    printf("An embedding's gradient on %s\n", ndm_context_backend(ctx));

    uint64_t state = 1;
    ndm_view tokens = make_tokens(&state);
    ndm_view output_gradient = make_output_gradient(&state);
    ndm_view gradient, zero = wrap(&(float){0}, NDM_F32, 0, NULL);
    must(ndm_alloc(ctx, &gradient, NDM_F32, 2, (int64_t[]){VOCABULARY, WIDTH}));
    must(ndm_fill(ctx, &gradient, &zero, NULL));
    must(ndm_index_add(ctx, &gradient, &output_gradient, 0, &tokens,
                       &(ndm_options){.index_mode = NDM_INDEX_SKIP}));
    printf("checksum: %016" PRIx64 "\n", checksum(ctx, &gradient));

    ndm_free(ctx, &gradient);
    ndm_close(ctx);
    return 0;
}
