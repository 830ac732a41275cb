/* Indices of each pattern, and what to expect of them. An index depends on its position alone, so
 * threads draw them side by side. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/random.h"

#include <math.h>

static const double euler_gamma = 0.5772156649;

/* Close to 1 + 1/2 + ... + 1/n. */
static double harmonic(double n) { return n < 1 ? 0 : log(n + 0.5) + euler_gamma; }

/* A fixed shuffle of the numbers below `extent`. Each step permutes those below the next power of
 * two, and a number that lands too high goes round again. */
static int64_t shuffled(int64_t number, int64_t extent)
{
    int bits = 64 - __builtin_clzll((uint64_t)extent);
    uint64_t place = (uint64_t)number, mask = UINT64_MAX >> (64 - bits);
    do {
        for (int round = 0; round < 3; round++) {
            place = (place * UINT64_C(0x9E3779B97F4A7C15) + UINT64_C(0x2545F4914F6CDD1D)) & mask;
            place ^= place >> (bits / 2 + 1);
        }
    } while (place >= (uint64_t)extent);
    return (int64_t)place;
}

/* Rank k has weight 1/k. */
static int64_t zipf_rank(uint64_t bits, int64_t extent, double total_weight)
{
    double weight = (double)(bits >> 11) * 0x1p-53 * total_weight;
    int64_t rank = (int64_t)(exp(weight - euler_gamma) - 0.5);
    return rank < extent ? rank : extent - 1;
}

static int64_t mesh_node(int64_t position, int64_t nodes)
{
    int64_t side = llround(cbrt((double)nodes)), cell = position / 8, node = 0;
    for (int64_t axis = 0, step = 1; axis < 3; axis++, step *= side, cell /= side - 1)
        node += (cell % (side - 1) + (position >> axis & 1)) * step;
    return node;
}

static int64_t draw_one(const bench_draw *draw, int64_t position, double total_weight)
{
    rng r = rng_stream(0, (uint64_t)position);
    if (draw->pattern == HALF_ZERO && rng_one_in(&r, 2))
        return 0;
    if (draw->pattern == UNIFORM || draw->pattern == HALF_ZERO)
        return rng_between(&r, 0, draw->extent - 1);
    if (draw->pattern == UNIQUE)
        return shuffled(position % draw->extent, draw->extent);
    if (draw->pattern == SORTED) {
        int64_t line = draw->line ? draw->line : draw->count;
        int64_t place = draw->line ? position / draw->spread % line : position;
        return (place * draw->extent + rng_between(&r, 0, draw->extent - 1)) / line;
    }
    if (draw->pattern == MESH)
        return mesh_node(position, draw->extent);
    if (draw->pattern == HOT && rng_one_in(&r, 2))
        return bench_hottest_target(draw);
    return shuffled(zipf_rank(rng_bits(&r), draw->extent, total_weight), draw->extent);
}

void bench_draw_index(const bench_draw *draw, void *index)
{
    double total_weight = harmonic((double)draw->extent);
#pragma omp parallel for
    for (int64_t k = 0; k < draw->count; k++) {
        int64_t target = draw_one(draw, k, total_weight);
        if (draw->off_by) {
            rng coin = rng_stream(1, (uint64_t)k);
            target += rng_one_in(&coin, 2) ? draw->off_by : 0;
        }
        if (draw->dtype == NDM_I32)
            ((int32_t *)index)[k] = (int32_t)target;
        else
            ((int64_t *)index)[k] = target;
    }
}

/* The updates that each target from rank `first` to just before `end` can expect. */
static double updates_of_ranks(const bench_draw *draw, int64_t first, int64_t end)
{
    double count = (double)draw->count, extent = (double)draw->extent;
    if (draw->pattern == HALF_ZERO)
        return (count / extent + (first == 0 ? count : 0)) / 2;
    if (draw->pattern != ZIPF && draw->pattern != HOT)
        return count / extent;
    double weight = (harmonic((double)end) - harmonic((double)first)) / (double)(end - first);
    double zipf = count * weight / harmonic(extent);
    return draw->pattern == ZIPF ? zipf : (zipf + (first == 0 ? count : 0)) / 2;
}

int64_t bench_hottest_target(const bench_draw *draw)
{
    return draw->pattern == HALF_ZERO ? 0 : shuffled(0, draw->extent);
}

double bench_hottest_updates(const bench_draw *draw) { return updates_of_ranks(draw, 0, 1); }

/* Sums each target's chance of being named, over bands of ranks with nearly equal weights. */
double bench_distinct_targets(const bench_draw *draw)
{
    if (draw->pattern == UNIQUE)
        return fmin((double)draw->count, (double)draw->extent);
    double count = (double)draw->count, distinct = 0;
    for (int64_t first = 0, end = 0; first < draw->extent; first = end) {
        end = first + first / 8 + 1;
        end = end < draw->extent ? end : draw->extent;
        double missed = pow(1 - updates_of_ranks(draw, first, end) / count, count);
        distinct += (double)(end - first) * (1 - missed);
    }
    return distinct;
}
