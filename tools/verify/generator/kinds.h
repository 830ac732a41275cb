/* The kinds of case, and the shapes of each. */
#ifndef CONFORMANCE_KINDS_H
#define CONFORMANCE_KINDS_H

#include "tools/verify/generator/draw.h"

typedef enum case_size {
    SMALL,     /* also empty, and rank 0 */
    MEDIUM,    /* enough for tiles, and for threads */
    LONG_ROWS, /* medium, with a long last axis */
    LARGE,     /* medium, but now and then enough for the largest tiles */
    MATRIX,    /* two or three axes, of which two have hundreds of elements */
    HALO,      /* a batch of the regions around one array */
    BOXES,     /* a batch of boxes that have nothing in common */
    SEGMENTS,  /* a move of thousands of entries, with offsets and at most an order */

    /* These aim at the blocks for which a backend may have fast scaled casts. */
    ROW_BLOCKS, /* 1 x 16, 1 x 32, 1 x 128 and the like */
    TILES,      /* 128 x 128 and the like, and blocks down the columns */
    WHOLE_ROWS, /* of up to some 200,000 values, or the whole array */
    IMAGES,     /* a block for each channel, from channels last to channels first */

    /* The rest each aim at one way in which a backend may index. */
    FEW_INDICES, /* up to 256, with rows of 1 to 4000 elements */
    WIDE_ROWS,   /* more than 256 indices, with rows of 1 KiB or more */
    LAST_AXIS,   /* 150 lines or more of 256 to 8192 elements, and as many indices for each */
    HOT_TARGET,  /* one target takes hundreds or thousands of updates */
    FLAT,        /* tens of thousands of updates into a vector, long or very short */
    SPARSE       /* hundreds or thousands of updates into over 8 times as many rows */
} case_size;

typedef enum case_dtypes {
    ALL_PAIRS,
    SAME_DTYPE,   /* moves without a cast have kernels of their own, so they get extra turns */
    NARROW,       /* the same, with elements of 1 or 2 bytes */
    SOME_CASTS,   /* every destination, with a cast in one case of three */
    FLOATS,       /* f16, bf16, f32 and f64, with a cast in one case of three */
    STORAGE,      /* f8e8m0 and f4e2m1x2, which have no casts */
    ATOMIC_DTYPES /* those that a GPU adds in one instruction, with no cast */
} case_dtypes;

enum { ANY_FEATURES = -1 }; /* a few, drawn for each case */

typedef struct case_kind {
    op_kind op;
    case_size size;
    case_dtypes dtypes;
    int dst_features, src_features; /* an aimed kind draws its own */
    bool overlapping;
    int full_every; /* if not 0, it has its full size on one turn in so many, and else is short */
} case_kind;

extern const case_kind case_kinds[];
extern const int case_kind_count;

static inline const case_kind *kind_of_case(int64_t number)
{
    return &case_kinds[number % case_kind_count];
}

static inline bool is_aimed(const case_kind *kind) { return kind->size >= FEW_INDICES; }
static inline bool aims_at_blocks(case_size size) { return size >= ROW_BLOCKS && size <= IMAGES; }

/* These set the axis and the shapes of a call that has its dtypes. A window's arrays get the shape
 * of its box. */
void draw_general_shapes(rng *r, op_call *call, const case_kind *kind, int scale);
void draw_aimed_shapes(rng *r, op_call *call, case_size size, bool full);

/* Sets the shape of a scaled cast's values, and its block. */
void draw_blocked_shape(rng *r, ndm_view *values, int64_t *block, case_size size, bool full,
                        int scale);

#endif
