#include "tools/bench/shapes.h"

#include <math.h>

int64_t bench_draw_magnitude(rng *r, double least, double most)
{
    double part = (double)rng_between(r, 0, 1 << 20) / (1 << 20);
    return llround(least * pow(fmax(most / least, 1), part));
}

void bench_draw_shape(rng *r, int64_t *shape, int rank, double count)
{
    int32_t order[NDM_MAX_RANK] = {0};
    rng_permutation(r, order, rank);
    for (int k = 0; k < rank; k++) {
        double extent = count;
        if (k < rank - 1 && rng_one_in(r, 5))
            extent = (double)rng_between(r, 2, 4);
        else if (k < rank - 1)
            extent = pow(count, (double)rng_between(r, 60, 140) / 100 / (rank - k));
        shape[order[k]] = extent < 2 ? 2 : llround(extent);
        count /= (double)shape[order[k]];
    }
}

void bench_draw_axes(rng *r, bench_layout *layout, int rank)
{
    int32_t order[NDM_MAX_RANK] = {0};
    int64_t axes[NDM_MAX_RANK] = {0};
    for (bool identity = true; identity;) {
        rng_permutation(r, order, rank);
        for (int k = 0; k < rank; k++) {
            identity &= order[k] == k;
            axes[k] = order[k];
        }
    }
    bench_print_numbers(layout->axes, sizeof layout->axes, axes, rank);
}

bench_layout bench_draw_permuted(rng *r, const int64_t *viewed, int rank)
{
    bench_layout layout = {0};
    int64_t axes[NDM_MAX_RANK] = {0}, shape[NDM_MAX_RANK] = {0};
    bench_draw_axes(r, &layout, rank);
    bench_parse_numbers(layout.axes, axes);
    for (int k = 0; k < rank; k++)
        shape[axes[k]] = viewed[k];
    bench_print_numbers(layout.shape, sizeof layout.shape, shape, rank);
    return layout;
}
