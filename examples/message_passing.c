/* One layer of a graph network, out[target[e]] += weight[e] * x[source[e]], in one pass and in the
 * order of the edges. A graph that is used again is grouped once, and gives the same bits. */
#include <ndmove/ndmove.h>
#include <stdio.h>
#include <stdlib.h>

enum { NODES = 3, FEATURES = 2, EDGES = 4 };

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

static void print(ndm_context *ctx, const char *title, const ndm_view *nodes)
{
    float values[NODES * FEATURES];
    ndm_view host = wrap(values, NDM_F32, nodes->rank, nodes->shape);
    must(ndm_copy(ctx, &host, nodes, NULL));
    printf("%s:", title);
    for (int k = 0; k < NODES * FEATURES; k++)
        printf(" %g", (double)values[k]);
    printf("\n");
}

int main(void)
{
    ndm_view x = wrap((float[]){1, 2, 10, 20, 100, 200}, NDM_F32, 2, (int64_t[]){NODES, FEATURES});
    ndm_view source = wrap((int32_t[]){0, 1, 2, 1}, NDM_I32, 1, (int64_t[]){EDGES});
    ndm_view target = wrap((int32_t[]){2, 0, 0, 2}, NDM_I32, 1, (int64_t[]){EDGES});
    ndm_view weight = wrap((float[]){1, 2, 0.5F, 3}, NDM_F32, 2, (int64_t[]){EDGES, 1});
    ndm_view out, order, offsets;
    ndm_context *ctx = NULL;
    must(ndm_open(&ctx, NULL));
    must(ndm_alloc(ctx, &out, NDM_F32, x.rank, x.shape));
    must(ndm_alloc(ctx, &order, NDM_I32, 1, (int64_t[]){EDGES}));
    must(ndm_alloc(ctx, &offsets, NDM_I32, 1, (int64_t[]){NODES + 1}));

    ndm_options clear = {.start = NDM_CLEAR};
    ndm_move_parts edges = {
        .dst_index = {&target}, .src_index = {&source}, .weight = &weight, .reduction = NDM_SUM};
    must(ndm_move(ctx, &out, &x, &edges, &clear));
    print(ctx, "by edges", &out);

    must(ndm_group(ctx, &order, &offsets, &target, NULL));
    edges.dst_index[0] = NULL;
    edges.offsets = &offsets;
    edges.order = &order;
    must(ndm_move(ctx, &out, &x, &edges, &clear));
    print(ctx, "grouped", &out);

    ndm_free(ctx, &offsets);
    ndm_free(ctx, &order);
    ndm_free(ctx, &out);
    ndm_close(ctx);
    return 0;
}
