/* The random parts that cases are made of. */
#ifndef CONFORMANCE_DRAW_H
#define CONFORMANCE_DRAW_H

#include "tools/verify/oracle/operation.h"
#include "tools/verify/oracle/random.h"

#define ONE_AMONG(r, array) ((array)[rng_below(r, (int)(sizeof(array) / sizeof *(array)))])

/* A shape of about `count` elements, with short, round and odd extents. */
void draw_shape(rng *r, ndm_view *view, int rank, int64_t count);

/* A shape of high rank: up to `twos` extents of 2, and the rest 1. */
void draw_tall_shape(rng *r, ndm_view *view, int twos);

/* Changes a shape to one that broadcasts to it. */
void draw_broadcast_shape(rng *r, ndm_view *view);

/* Ways in which a layout may differ from a dense, aligned, row-major one. */
enum {
    DENSE = 0,
    OFFSET = 1,
    PADDED = 2,
    PERMUTED = 4,
    STEPPED = 8,
    REVERSED = 16,
    REPEATED = 32, /* zero or overlapping strides: for inputs only */
    ALL_FEATURES = 63
};

/* Sets the view's strides. Gives the bytes from its lowest to its highest, and to element 0. */
void draw_strides(rng *r, ndm_view *view, int features, int64_t *span, int64_t *origin);

void draw_bytes(rng *r, uint8_t *bytes, int64_t size);

/* Everyday numbers, rounding ties, and a share of special values that differs from call to call. */
void draw_values(rng *r, uint8_t *bytes, int64_t count, int32_t dtype);

/* Fills an array of updates, or of old values, for a reduction into the dtype `into`. Factors are
 * such that long products neither vanish nor overflow. With `whole`, all are whole numbers. */
typedef struct term_recipe {
    int32_t reduction, into;
    bool whole;
} term_recipe;
void draw_terms(rng *r, uint8_t *bytes, int64_t count, int32_t dtype, term_recipe recipe);

/* The same for the elements of a view, which may repeat. */
void draw_each_value(rng *r, const ndm_view *view, term_recipe recipe);

/* Fills the inputs of a scaled cast. */
void draw_scaled_values(rng *r, const op_call *call);
float draw_least(rng *r);

typedef enum index_pattern {
    UNIFORM,
    DISTINCT,
    FALLING,
    SKEWED,  /* each doubling of the range takes as many positions */
    ONE_HOT, /* one value takes half of them */
    FEW,
    PATTERNS
} index_pattern;

/* Fills an index for an axis of `extent`. */
void draw_indices(rng *r, const ndm_view *index, int64_t extent, index_pattern pattern,
                  const ndm_options *options);

/* Fills a window's start, for a box of size `extent` in `array`. */
void draw_start(rng *r, const ndm_view *start, const ndm_view *array, const int64_t *extent,
                const ndm_options *options);

#endif
