/* Seeded random numbers (SplitMix64), the same on every machine. C leaves open the order in which
 * arguments and operands are evaluated, so callers draw at most once in an expression. */
#ifndef CONFORMANCE_RANDOM_H
#define CONFORMANCE_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

typedef struct rng {
    uint64_t state;
} rng;

static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

/* One of a seed's many independent streams. */
static inline rng rng_stream(uint64_t seed, uint64_t stream)
{
    return (rng){scramble(scramble(seed) + stream)};
}

static inline uint64_t rng_bits(rng *r)
{
    return scramble(r->state += UINT64_C(0x9E3779B97F4A7C15));
}

/* Both ends included. */
static inline int64_t rng_between(rng *r, int64_t least, int64_t most)
{
    return least + (int64_t)(rng_bits(r) % (uint64_t)(most - least + 1));
}

static inline int rng_below(rng *r, int count) { return (int)rng_between(r, 0, count - 1); }
static inline bool rng_one_in(rng *r, int count) { return rng_below(r, count) == 0; }

/* Sets order[0 .. count-1] to a random permutation. */
static inline void rng_permutation(rng *r, int32_t *order, int count)
{
    for (int k = 0; k < count; k++) {
        int other = rng_below(r, k + 1);
        order[k] = other == k ? k : order[other];
        order[other] = k;
    }
}

#endif
