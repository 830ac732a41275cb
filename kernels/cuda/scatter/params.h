/* The parameters of the kernels for scatters whose entries may name the same row. */
#ifndef NDMI_CUDA_SCATTER_PARAMS_H
#define NDMI_CUDA_SCATTER_PARAMS_H

#include "kernels/cuda/common/index_params.h"

#include <stddef.h>

/* What a reduction's arithmetic is compiled for. */
typedef enum ndmi_reducer_kind {
    NDMI_REDUCER_BYTES,   /* i8 or u8, into the same dtype */
    NDMI_REDUCER_HALVES,  /* 2 bytes into the same dtype, or f16 or bf16 into the other or f32 */
    NDMI_REDUCER_WORDS,   /* 4 bytes into the same dtype, or f32 into f16 or bf16 */
    NDMI_REDUCER_DOUBLES, /* 8 real bytes into the same dtype */
    NDMI_REDUCER_ANY
} ndmi_reducer_kind;

typedef struct ndmi_reduction {
    ndmi_cast cast;
    int32_t reduction; /* 0 to assign */
    ndmi_reducer_kind kind;
} ndmi_reduction;

/* Up to NDMI_FEW_ENTRIES. A warp takes 32 elements of one entry's row. */
typedef struct ndmi_scatter_small_params {
    ndmi_index_operands operands;
    ndmi_reduction op;
    ndmi_index_calculator entries;
    ndmi_copy_calculator row;
} ndmi_scatter_small_params;

/* ---- Tables in shared memory ---- */

/* Batch slices in groups that a block can hold, with a bin for each of their elements. Axis 0 of
 * the calculator counts groups. Within one, offsets fit in 31 bits. The index has been checked. */
typedef struct ndmi_slice_groups {
    ndmi_index_operands operands;
    ndmi_axis entries, slices;
    int32_t group;
    bool slices_first; /* in memory, and so in the order of entries and of bins */
    ndmi_divisor fast_entries, fast_bins; /* the extents of the faster of the two */
    ndmi_index_calculator calc;
} ndmi_slice_groups;

/* A block takes one group. Not for NDMI_REDUCER_ANY. */
typedef struct ndmi_scatter_shared_params {
    ndmi_reduction op;
    ndmi_slice_groups groups;
} ndmi_scatter_shared_params;
enum { NDMI_SCATTER_SHARED_THREADS = 512, NDMI_SCATTER_SHARED_MAX_ENTRIES = 1 << 24 };

/* The kernel's own tables, and a sum and a flag for each bin. */
#define NDMI_SCATTER_SHARED_BYTES(sum_width, bins) \
    (((sum_width) == 8 ? 28 << 10 : 40 << 10) + 16 + (bins) * ((sum_width) + 1))

/* A block adds up `share` entries of one group. Elements under 4 bytes have no atomics, so for them
 * one block must take the whole group. */
typedef struct ndmi_histogram_params {
    int32_t share;
    ndmi_slice_groups groups;
} ndmi_histogram_params;

/* ---- Atomic adds of integers, f32 or f64, with no cast. The index has been checked. ---- */

/* For elements under 4 bytes, the destination is an array of their own in scratch, whose bytes
 * start as NDMI_NARROW_ZERO, far from a carry either way. A merge follows. */
typedef struct ndmi_atomic_params {
    ndmi_index_operands operands;
    bool combines; /* a block adds integers for one element together first */
    bool fits32;   /* which calculator is filled in */
    union {
        ndmi_calculator32 calc32;
        ndmi_index_calculator calc;
    };
} ndmi_atomic_params;
enum { NDMI_ATOMIC_UNROLL = 2, NDMI_NARROW_ZERO = 0x80 };

/* Element k of `sums` is added to the one at table + k * unit. A thread takes 16 bytes. */
typedef struct ndmi_merge_params {
    char *table;
    const char *sums;
    int64_t count, unit;
    int32_t width;
    bool in_vectors; /* all `count` elements are the destination's, with no gaps, aligned to 16 */
    const uint32_t *any_bad;
} ndmi_merge_params;

/* ---- Keys ---- */

/* An entry's key numbers its destination row: it is first + the calculator's NDMI_DST offset + the
 * entry's coordinate * step, and is below `count`. */
typedef struct ndmi_keys {
    ndmi_index_source index;
    int64_t first, step, count;
    ndmi_index_calculator entries;
} ndmi_keys;

/* Gives each key's last entry its coordinate, and all others NDMI_SKIPPED. */
typedef struct ndmi_last_writer_params {
    ndmi_keys keys;
    /* A slot is a word for its last entry, zeroed. In a hash table, a word for the key that holds
     * it follows; otherwise each key has its own. */
    void *slots;
    uint64_t slot_count;
    int32_t word_bytes; /* 4 or 8 */
    bool hashes;
    int64_t *coordinates;
} ndmi_last_writer_params;
enum { NDMI_LAST_WRITER_UNROLL = 2 };

/* ---- Sorted reductions: keys, sort, segments, segmented reduce ---- */

/* A key and a value for each entry: 4 and 4, 4 and 8, or 8 and 8 bytes. A value numbers the entry's
 * row in the source, or is the row's one element. */
typedef struct ndmi_entry_list {
    void *keys, *values;
    uint32_t count;
    int32_t key_bytes, value_bytes;
} ndmi_entry_list;

typedef struct ndmi_keys_params {
    ndmi_keys keys;       /* a skipped entry gets keys.count */
    ndmi_entry_list list; /* values may be NULL */
    const char *src; /* where to read values; if NULL, they are first_value + NDMI_SRC offset */
    int32_t src_width;
    int64_t first_value;
} ndmi_keys_params;
enum { NDMI_KEYS_UNROLL = 4 };

/* The entries of one key in a sorted list. */
typedef struct ndmi_segment {
    uint32_t start, length;
} ndmi_segment;

/* Among the short segments, those that are long or skipped have length 0. */
typedef struct ndmi_segments {
    ndmi_entry_list list;
    uint64_t skipped_key;
    uint32_t min_long;
    const uint32_t *any_bad;
    uint32_t *short_count, *long_count; /* zeroed */
    ndmi_segment *short_segments, *long_segments;
} ndmi_segments;
enum { NDMI_SEGMENTS_UNROLL = 8 };

/* Sorts segments->list stably by the low `bits` of its keys. CUB leaves the result there or in
 * `spare`, so the launcher rewrites segments->list, and gives the other one to the short segments.
 */
typedef struct ndmi_sort_params {
    ndmi_segments *segments;
    ndmi_entry_list spare;
    const void *borrowed_values; /* if not NULL, these are read in place of the list's */
    int32_t bits;
    void *cub_scratch; /* if NULL, the launcher only sets cub_bytes */
    size_t cub_bytes;
} ndmi_sort_params;

/* What one thread reduces of a short segment: a piece of the row's first axis. */
typedef enum ndmi_piece {
    NDMI_PIECE_VECTOR,   /* 16 bytes, aligned on both sides */
    NDMI_PIECE_ELEMENTS, /* NDMI_PIECE_LENGTH elements, spread evenly; one for NDMI_REDUCER_ANY */
    NDMI_PIECE_VALUE     /* the row is one element, which the list holds */
} ndmi_piece;
enum { NDMI_PIECE_LENGTH = 4 };

/* The list has keys of 8 bytes if the reducer is NDMI_REDUCER_ANY, and of 4 bytes otherwise. */
typedef struct ndmi_segmented_params {
    char *dst;
    const char *src;
    int64_t unit[2]; /* bytes from one key to the next, and from one value to the next */
    ndmi_reduction op;
    ndmi_segments segments;
    ndmi_axis line; /* the row's first axis */

    /* Short segments. Neighbouring threads take `across` pieces of one row, and then go on to the
     * next segment. That number divides the row's pieces. */
    ndmi_piece piece;
    int64_t pieces, across; /* `pieces` counts those of one line */
    uint64_t pieces_magic, across_magic;

    /* Long segments have the grid's first blocks, so that the longest chains start early. A block
     * takes one of a line's strips, which is 2^strip_shift loads wide. */
    uint32_t long_blocks;
    int32_t strip_shift;
    int64_t strips;

    ndmi_copy_calculator lines; /* the row's other axes */
} ndmi_segmented_params;

#endif
