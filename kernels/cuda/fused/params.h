/* The parameters of fused moves, ndm_group, ndm_nonzero and ndm_index_dot. src/core/fusion.h
 * explains the words. */
#ifndef NDMI_CUDA_FUSED_PARAMS_H
#define NDMI_CUDA_FUSED_PARAMS_H

#include "kernels/cuda/scatter/params.h"
#include "src/core/dot.h"

/* The zeroed counters at the start of scratch. The first three are those of a sorted reduction. */
enum { NDMI_ANY_BAD, NDMI_SHORT_COUNT, NDMI_LONG_COUNT, NDMI_BAD_OFFSETS, NDMI_SUSPECTED };

/* Where entries reach their rows out of order, each index and the weight would be read at random.
 * So the first kernel, which reads them in turn, packs what is needed of an entry into these 8
 * bytes. They go through the sort, or are read through `order`. The high half is the weight, in
 * f32. The low half is a number for source_of_packed, or UINT32_MAX if the entry takes no part. */
typedef uint64_t ndmi_packed_entry;

/* All kernels of a move take these, and each reads its part. */
typedef struct ndmi_fused_params {
    char *dst;
    const char *src;
    ndmi_reduction op; /* a mean's is NDM_SUM */
    bool divides;      /* it is a mean */
    uint64_t identity; /* of the reduction, in its accumulator */
    ndmi_fault_log log;
    uint32_t *counters; /* NULL if no earlier kernel has anything to say */

    /* With no more than NDMI_FEW_ENTRIES entries and offsets, each block checks them all, and sorts
     * them by key, itself. */
    bool is_small;
    bool is_screened;           /* the check has work only if NDMI_SUSPECTED is set */
    bool spreads_long_segments; /* their order cannot show, and move_spread takes them */
    bool all_empty;             /* every row is treated as one that no entry names */

    /* By keys, a reduction has its sorted entries and their segments here. By offsets, only
     * min_long counts, and the rows of long segments are in long_rows. */
    ndmi_segments segments;
    int64_t *long_rows;
    bool carries_values; /* a row of one element goes through the sort itself */
    bool packs_entries;
    ndmi_packed_entry *packed; /* by entry, with `order` */
    ndmi_map source_of_packed;
    int64_t *keys; /* by keys, an assignment has each entry's here; negative if it takes no part */

    /* The row's first axis is cut into pieces of `piece_bytes` of the source; or with 0, into
     * elements of any dtype at any address. */
    ndmi_axis line;
    int32_t piece_bytes;
    bool stores_vectors; /* a piece is 16 aligned bytes of the destination too */
    /* A team of 2^team_shift threads takes a span of so many pieces, and then every `spans`-th
     * span after it in the line. In move_entries, a team is one thread. */
    int32_t team_shift;
    int64_t pieces, spans, row_spans; /* of a line, of a line, and of the whole row */
    uint64_t spans_magic, row_spans_magic;
    uint32_t long_blocks; /* the grid's first, which take long segments */

    /* In move_stream, a block takes `block_rows` rows, and a strip of `strip` pieces of each. It
     * checks all offsets and the order itself if there are no verdicts. */
    int32_t block_rows;
    uint64_t crowded_places; /* so many rows with more than these are too much for a block */
    ndmi_divisor strip, strips;
    uint8_t *verdicts;

    ndmi_fusion fusion;
} ndmi_fused_params;
#define NDMI_STREAM_UNROLL(piece_bytes) ((piece_bytes) == 16 ? 4 : 8)
enum { NDMI_FUSED_UNROLL = 4 };

/* A block takes NDMI_THREADS words of 32 flags, one for each element of the mask. */
typedef struct ndmi_nonzero_params {
    ndmi_vector positions, count;
    int64_t room;
    int32_t base, width;
    const char *mask;
    uint64_t true_bits;
    uint32_t *flags;
    int64_t *before; /* each block's true elements; after the scan, those before it; and then the
                        total */
    int64_t blocks;  /* that have elements */
    ndmi_copy_calculator calc;
} ndmi_nonzero_params;
enum { NDMI_NONZERO_UNROLL = NDMI_WARP };

typedef struct ndmi_cuda_dot_params {
    ndmi_dot_plan plan;
    ndmi_fault_log log;
    bool loads_vectors;
} ndmi_cuda_dot_params;
enum { NDMI_DOT_TEAM = 8 };

#endif
