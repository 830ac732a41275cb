/* Writes new keys into a paged KV cache, as an inference engine does at each step. One call casts
 * f32 to fp8, finds each token's slot, and drops the batch's padding. */
#include <ndmove/ndmove.h>
#include <stdio.h>
#include <stdlib.h>

enum { PAGES = 4, PAGE_SLOTS = 4, SLOTS = PAGES * PAGE_SLOTS, HEADS = 2, HEAD_SIZE = 3, BATCH = 5 };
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

/* Each sequence has a table of the pages that it was given, in any order. */
static int32_t slot_of(int sequence, int position)
{
    static const int32_t page_tables[2][2] = {{2, 0}, {1, 3}};
    return page_tables[sequence][position / PAGE_SLOTS] * PAGE_SLOTS + position % PAGE_SLOTS;
}

static void write_keys(ndm_context *ctx, const ndm_view *cache)
{
    float keys[BATCH][HEADS][HEAD_SIZE] = {{{1, 2, 3}, {4, 5, 6}},
                                           {{0.1F, 0.2F, 0.3F}, {17, 19, 100}},
                                           {{9, 9, 9}, {9, 9, 9}},
                                           {{-1, -2, -3}, {448, 1000, -1e9F}},
                                           {{9, 9, 9}, {9, 9, 9}}};
    int32_t slots[BATCH] = {slot_of(0, 3), slot_of(0, 4), PADDING, slot_of(1, 1), PADDING};
    ndm_view src = wrap(keys, NDM_F32, 3, (int64_t[]){BATCH, HEADS, HEAD_SIZE});
    ndm_view index = wrap(slots, NDM_I32, 1, (int64_t[]){BATCH}), all_slots;
    must(ndm_view_reshape(&all_slots, cache, 3, (int64_t[]){SLOTS, HEADS, HEAD_SIZE}));

    /* By default -1 would name the last slot, and a key too large for fp8 would become NaN. */
    ndm_options options = {.flags = NDM_SATURATE, .index_mode = NDM_INDEX_SKIP};
    must(ndm_index_copy(ctx, &all_slots, &src, 0, &index, &options));
}

static void show_used_slots(ndm_context *ctx, const ndm_view *cache)
{
    float values[SLOTS][HEADS * HEAD_SIZE];
    ndm_view host = wrap(values, NDM_F32, cache->rank, cache->shape);
    must(ndm_copy(ctx, &host, cache, NULL));
    for (int slot = 0; slot < SLOTS; slot++) {
        if (values[slot][0] == 0)
            continue;
        printf("page %d, slot %d:", slot / PAGE_SLOTS, slot % PAGE_SLOTS);
        for (int k = 0; k < HEADS * HEAD_SIZE; k++)
            printf(" %g", values[slot][k]);
        putchar('\n');
    }
}

int main(void)
{
    ndm_context *ctx = NULL;
    must(ndm_open(&ctx, NULL));
    printf("A paged fp8 cache on %s\n", ndm_context_backend(ctx));

    ndm_view cache, zero = wrap(&(float){0}, NDM_F32, 0, NULL);
    must(ndm_alloc(ctx, &cache, NDM_F8E4M3, 4, (int64_t[]){PAGES, PAGE_SLOTS, HEADS, HEAD_SIZE}));
    must(ndm_fill(ctx, &cache, &zero, NULL));
    write_keys(ctx, &cache);
    show_used_slots(ctx, &cache);

    ndm_free(ctx, &cache);
    ndm_close(ctx);
    return 0;
}
