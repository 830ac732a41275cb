/* The parameters of the kernels for scatters whose entries may name the same row. */
#ifndef NDMI_CUDA_SCATTER_PARAMS_H
#define NDMI_CUDA_SCATTER_PARAMS_H

#include "kernels/cuda/common/index_params.h"

#include <stddef.h>

/* What a reduction's arithmetic is compiled for. */
typedef enum ndmi_reducer_kind {
    NDMI_REDUCER_BYTES,      /* i8 or u8, into the same dtype */
    NDMI_REDUCER_HALVES,     /* 2 bytes into the same dtype, or f16 or bf16 into the other or f32 */
    NDMI_REDUCER_WORDS,      /* 4 bytes into the same dtype, or f32 into f16 or bf16 */
    NDMI_REDUCER_DOUBLES,    /* 8 real bytes into the same dtype */
    NDMI_REDUCER_CAST_WORDS, /* any real dtypes, with an accumulator of up to 4 bytes */
    NDMI_REDUCER_CAST_DOUBLES, /* the same with one of 8 */
    NDMI_REDUCER_ANY
} ndmi_reducer_kind;

typedef struct ndmi_reduction {
    ndmi_cast cast;
    int32_t reduction; /* 0 to assign. Of bools, only a min or a max */
    ndmi_reducer_kind kind;
    int32_t widths[2]; /* of the dtypes, by NDMI_DST and NDMI_SRC */
} ndmi_reduction;

/* ---- Few entries, in one launch ---- */

/* Up to NDMI_FEW_ENTRIES. A warp takes 32 elements of one entry's row. */
typedef struct ndmi_reduce_small_params {
    ndmi_index_operands operands;
    ndmi_reduction op;
    ndmi_index_calculator entries;
    ndmi_copy_calculator row;
} ndmi_reduce_small_params;

/* Up to NDMI_FEW_VALUES. An item's NDMI_INDEX offset is its entry's number, and its NDMI_DST offset
 * is within the row. The indexed extent fits an int. */
typedef struct ndmi_assign_small_params {
    ndmi_index_operands operands;
    int32_t slot_bits; /* of a hash table that is at most half full */
    ndmi_short_calculator entries;
    ndmi_calculator32 items;
} ndmi_assign_small_params;
enum { NDMI_ASSIGN_SMALL_UNROLL = 4 };

/* An offset and a flag for each entry, and the slots. */
#define NDMI_ASSIGN_SMALL_BYTES(entries, slot_bits) (9 * (entries) + (4 << (slot_bits)))

/* ---- Tables in shared memory, with a bin for each element ---- */

/* A box of whole batch slices, within which offsets fit in 31 bits. */
typedef struct ndmi_box_shape {
    int32_t bin_step;        /* from one coordinate's bin to the next one's */
    ndmi_calculator32 items; /* their NDMI_DST offsets are in bins */
    ndmi_calculator32 bins;
} ndmi_box_shape;

/* The loop in boxes, one for each block. Axis 0 of the grid counts parts of one axis, of which the
 * last may be short, and has the second shape. */
typedef struct ndmi_boxes {
    ndmi_index_operands operands;
    const uint8_t *verdicts;
    ndmi_reduction op;
    ndmi_box_shape shape[2];
    ndmi_short_calculator grid;
} ndmi_boxes;

/* A multisplit takes a chunk of items to their queues, in order. */
enum {
    NDMI_SPLIT_THREADS = 512,
    NDMI_SPLIT_STEPS = 8,
    NDMI_SPLIT_CHUNK = NDMI_SPLIT_THREADS * NDMI_SPLIT_STEPS,
    NDMI_SPLIT_QUEUES = 256
};

/* The shared memory of the kernels that apply updates to bins in order: their own tables, and a sum
 * and a flag for each bin. */
#define NDMI_BINS_BYTES(sum_width, bins) \
    (((sum_width) == 8 ? 64 << 10 : 50 << 10) + (bins) * ((sum_width) + 1))
enum { NDMI_MAX_BINS = (1 << 16) - NDMI_SPLIT_QUEUES };

/* A block takes a bucket of keys, and a strip of their rows. The buckets take 2^grain keys in turn,
 * so that a busy part of the table spreads over them. A block finds its entries in runs, one for
 * each tile of the index. There, an entry is a word: its key within the bucket, and above that its
 * place in the tile. */
typedef struct ndmi_bucket_params {
    char *dst;
    const char *src;
    int64_t key_bytes; /* from one key's row to the next one's */
    ndmi_index_source index;
    ndmi_reduction op;
    int32_t first_key, key_step, keys; /* as in ndmi_keys */
    int32_t bucket_keys, grain, tile, tiles;
    ndmi_divisor buckets, strip;
    /* What a partition leaves: the tiles, and for each bucket of each the start of its run, with
     * the length above it. NULL if each block filters the whole index, a tile for each warp. */
    uint32_t *listed, *runs;
    ndmi_calculator32 entries, row;
} ndmi_bucket_params;
enum { NDMI_MAX_STRIP = 8, NDMI_FILTER_TILES = NDMI_SPLIT_THREADS / NDMI_WARP };

/* ---- Updates in any order ---- */

typedef enum ndmi_total_operation {
    NDMI_TOTAL_ADD,
    NDMI_TOTAL_ADD_FLOATS,
    NDMI_TOTAL_MULTIPLY,
    NDMI_TOTAL_MAX /* of unsigned numbers in the order of the terms, or for a min the reverse */
} ndmi_total_operation;

/* How terms become totals of 4 or 8 bytes. */
typedef struct ndmi_totals {
    ndmi_total_operation operation;
    uint64_t identity; /* a total that changes nothing */
    uint64_t flip;     /* the bits that a max flips in a term, but for a float's sign */
} ndmi_totals;

/* A block takes `share` items of one box. If others take the rest, the destination's elements are
 * their own accumulators, and have atomics. An assignment's total is the last item's number + 1. */
typedef struct ndmi_histogram_params {
    int32_t share;
    ndmi_totals totals;
    ndmi_boxes boxes;
} ndmi_histogram_params;
enum { NDMI_HISTOGRAM_UNROLL = 4 };

/* Elements under 4 bytes have no atomics. For them, the destination is an array of totals in
 * scratch, and a merge follows. */
typedef struct ndmi_atomic_params {
    ndmi_index_operands operands;
    const uint8_t *verdicts;
    ndmi_reduction op;
    ndmi_totals totals;
    int32_t share; /* items for a block */
    bool into_scratch;
    bool combines; /* a block gathers the terms for one element first */
    bool fits32;   /* which calculator is filled in */
    union {
        ndmi_calculator32 calc32;
        ndmi_index_calculator calc;
    };
} ndmi_atomic_params;
enum { NDMI_ATOMIC_UNROLL = 2 };

/* Total k is applied to the element at table + k * unit. */
typedef struct ndmi_merge_params {
    char *table;
    const uint32_t *from;
    int64_t count, unit;
    ndmi_reduction op;
    ndmi_totals totals;
} ndmi_merge_params;
enum { NDMI_MERGE_UNROLL = 4 };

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
 * row in the source. A fused move may list other things. */
typedef struct ndmi_entry_list {
    void *keys, *values;
    uint32_t count;
    int32_t key_bytes, value_bytes;
} ndmi_entry_list;

typedef struct ndmi_keys_params {
    ndmi_keys keys; /* a skipped entry gets keys.count */
    ndmi_entry_list list;
    int64_t first_value; /* a value is this + the NDMI_SRC offset */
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
    int32_t bits;
    void *cub_scratch; /* if NULL, the launcher only sets cub_bytes */
    size_t cub_bytes;
} ndmi_sort_params;

/* What one thread reduces of a short segment: a piece of the row's first axis. */
typedef enum ndmi_piece {
    NDMI_PIECE_VECTOR,  /* 16 bytes, aligned on both sides */
    NDMI_PIECE_ELEMENTS /* NDMI_PIECE_LENGTH elements, spread evenly; one for NDMI_REDUCER_ANY */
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
    /* All of the block's threads may reduce, each from `identity` or, for a min or a max, from the
     * old value. */
    bool any_order;
    uint64_t identity;

    ndmi_copy_calculator lines; /* the row's other axes */
} ndmi_segmented_params;

#endif
