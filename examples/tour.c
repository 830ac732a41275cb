/* A tour of ndmove. One text runs on the GPU or the CPU, and prints the same numbers on both. */
#include <ndmove/ndmove.h>
#include <stdio.h>
#include <stdlib.h>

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

/* Prints a small matrix of any dtype and layout, wherever it lies: one copy brings it home. */
static void show(ndm_context *ctx, const char *title, const ndm_view *matrix)
{
    double values[16];
    ndm_view host = wrap(values, NDM_F64, 2, matrix->shape);
    must(ndm_copy(ctx, &host, matrix, NULL));
    printf("\n%s\n", title);
    for (int64_t k = 0; k < ndm_view_count(&host); k++)
        printf("%7g%s", values[k], (k + 1) % host.shape[1] ? "" : "\n");
}

static void copy_and_cast(ndm_context *ctx, const ndm_view *table)
{
    ndm_view turned, small;
    must(ndm_view_permute(&turned, table, (int32_t[]){1, 0}));
    must(ndm_view_slice(&turned, &turned, 1, NDM_OPEN_END, NDM_OPEN_END, -1));
    must(ndm_alloc(ctx, &small, NDM_F8E4M3, 2, turned.shape));
    must(ndm_copy(ctx, &small, &turned, &(ndm_options){.flags = NDM_SATURATE}));
    show(ctx, "Transposed, reversed and saturated to fp8, in one copy:", &small);
    ndm_free(ctx, &small);
}

static void select_rows(ndm_context *ctx, const ndm_view *table)
{
    int32_t rows[] = {3, -1, 0};
    ndm_view index = wrap(rows, NDM_I32, 1, (int64_t[]){3}), picked;
    must(ndm_alloc(ctx, &picked, NDM_F32, 2, (int64_t[]){3, 3}));
    must(ndm_index_select(ctx, &picked, table, 0, &index,
                          &(ndm_options){.index_mode = NDM_INDEX_SKIP}));
    show(ctx, "Rows 3 and 0, with -1 as padding between them:", &picked);

    rows[1] = 20;
    if (ndm_index_select(ctx, &picked, table, 0, &index, NULL) == NDM_ERR_INDEX)
        printf("\nA bad index is an error, not a fault:\n  %s\n", ndm_last_error());
    ndm_free(ctx, &picked);
}

static void sum_in_order(ndm_context *ctx)
{
    int zero = 0, one = 1;
    ndm_view sums, index = wrap(&zero, NDM_I32, 0, NULL), ones = wrap(&one, NDM_I32, 0, NULL);
    must(ndm_alloc(ctx, &sums, NDM_BF16, 2, (int64_t[]){2, 3}));
    must(ndm_fill(ctx, &sums, &index, NULL));
    must(ndm_view_broadcast(&index, &index, 1, (int64_t[]){1000}));
    must(ndm_index_add(ctx, &sums, &ones, 0, &index, NULL));
    show(ctx, "1000 ones added to row 0 in bf16, which stalls at 256 if rounded each time:", &sums);
    ndm_free(ctx, &sums);
}

int main(void)
{
    ndm_context *ctx = NULL;
    must(ndm_open(&ctx, NULL));
    printf("ndmove %s on %s\n", ndm_version(), ndm_context_backend(ctx));

    float numbers[4][3] = {{1, 2, 3}, {10, 20, 30}, {100, 200, 300}, {1000, 2000, 3000}};
    ndm_view host = wrap(numbers, NDM_F32, 2, (int64_t[]){4, 3}), table;
    must(ndm_alloc(ctx, &table, NDM_F16, 2, host.shape));
    must(ndm_copy(ctx, &table, &host, NULL));
    show(ctx, "A table, cast to f16 in the context's memory:", &table);

    copy_and_cast(ctx, &table);
    select_rows(ctx, &table);
    sum_in_order(ctx);

    ndm_free(ctx, &table);
    ndm_close(ctx);
    return 0;
}
