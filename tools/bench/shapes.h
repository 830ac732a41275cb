/* Random shapes, for the sweeps. */
#ifndef BENCH_SHAPES_H
#define BENCH_SHAPES_H

#include "tools/bench/bench.h"
#include "tools/verify/oracle/random.h"

/* Each order of magnitude is as likely as the next. */
int64_t bench_draw_magnitude(rng *r, double least, double most);

/* Shares out `count` elements over the axes. One axis in five is 2 to 4 long. */
void bench_draw_shape(rng *r, int64_t *shape, int rank, double count);

/* Gives the layout an order of its axes other than their own. */
void bench_draw_axes(rng *r, bench_layout *layout, int rank);

/* A view of this shape, whose axes lie in memory in another order. */
bench_layout bench_draw_permuted(rng *r, const int64_t *viewed, int rank);

#endif
