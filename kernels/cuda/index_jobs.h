/* The indexing kernels' jobs and launchers. A pick is one use of an index element, and moves a row.
 * A lane is a part of the table that some picks have to themselves. */
#ifndef NDMI_CUDA_INDEX_JOBS_H
#define NDMI_CUDA_INDEX_JOBS_H

#include "kernels/cuda/grid.h"
#include "kernels/cuda/launch.h"
#include "src/index_rule.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The index ---- */

/* In device memory, zero while no index has been bad. */
typedef struct ndmi_fault_race {
    unsigned long long call;              /* the first to have met a bad index */
    unsigned long long inverted_position; /* of that call's least */
    unsigned int lock;
} ndmi_fault_race;

enum ndmi_fault_state { NDMI_NO_FAULT, NDMI_FAULT_OPEN, NDMI_FAULT_SEALED };

/* In pinned memory, where the host reads it without a transfer. */
typedef struct ndmi_fault_report {
    /* An open report may change until its call ends. */
    enum ndmi_fault_state state;
    ndmi_index_fault fault;
} ndmi_fault_report;

typedef struct ndmi_fault_log {
    unsigned long long call; /* never 0 */
    ndmi_fault_race *race;
    ndmi_fault_report *report;
} ndmi_fault_log;

/* Seals the report if it is this call's. */
cudaError_t ndmi_launch_seal(const ndmi_fault_log *log, cudaStream_t stream);

typedef struct ndmi_window_job {
    ndmi_shift *shift;
    ndmi_fault_log log;
    ndmi_window window;
} ndmi_window_job;
cudaError_t ndmi_launch_window(const ndmi_window_job *job, cudaStream_t stream);

enum { NDMI_FEW_PICKS = 256 };

typedef struct ndmi_index_source {
    const char *data;
    ndmi_index_rule rule;
    ndmi_fault_log log;
    /* If not NULL, set by a write's first kernel, so that the later ones write nothing. */
    uint32_t *any_bad;
    int32_t few_values; /* how many it has, if up to NDMI_FEW_PICKS; otherwise 0 */
    bool read_once;     /* a kernel reads each value once, so the cache need not keep it */
} ndmi_index_source;

typedef struct ndmi_check_job {
    ndmi_index_source index;
    ndmi_index_nest nest;
} ndmi_check_job;
cudaError_t ndmi_launch_check(const ndmi_check_job *job, cudaStream_t stream);

/* ---- Reads, and writes in which picks do not meet or may meet in any order ---- */

typedef struct ndmi_hop {
    char *dst;
    const char *src;
    int64_t table_stride;
    bool writes_table;
    bool stores_once; /* the cache need not keep them; they are aligned, and fill their sectors */
    bool prefetches;  /* the destination of a read, whose sectors its stores will not fill */
    ndmi_cast cast;
    ndmi_index_source index;
    /* For rows alone, as in ndmi_rows_job. */
    const char *src_begin, *src_end;
    int64_t row_length;
} ndmi_hop;

typedef struct ndmi_hop_job {
    ndmi_hop hop;
    ndmi_index_nest nest;
} ndmi_hop_job;
cudaError_t ndmi_launch_hops(const ndmi_hop_job *job, cudaStream_t stream);

/* The same in 32-bit arithmetic, which narrow elements need to keep up with memory, and in few
 * bytes, which small calls need. The table's extent and stride fit too. For plain moves, and for
 * casts between dtypes of up to 4 bytes. */
enum { NDMI_COMPACT_AXES = 8 };
typedef struct ndmi_compact_nest {
    int32_t count, rank;
    struct {
        ndmi_divisor extent;
        int32_t stride[NDMI_ROLES];
    } axis[NDMI_COMPACT_AXES];
} ndmi_compact_nest;

typedef struct ndmi_compact_hop_job {
    ndmi_hop hop;
    bool unrolls; /* a thread takes many elements, and not just two; only without a cast */
    ndmi_compact_nest nest;
} ndmi_compact_hop_job;
cudaError_t ndmi_launch_compact_hops(const ndmi_compact_hop_job *job, cudaStream_t stream);

/* For dtypes of up to 4 bytes. */
cudaError_t ndmi_launch_row_hops(const ndmi_hop_job *job, cudaStream_t stream);

/* A block moves a panel: `size[0]` items of one nest by `size[1]` of the other. So it works out
 * offsets for the panel's edges only. All offsets fit in 31 bits, and there is no cast. */
typedef struct ndmi_panel_job {
    ndmi_hop hop;
    ndmi_compact_nest side[2];
    ndmi_divisor size[2];
    bool down_first;     /* blocks go along side 1 before side 0 */
    ndmi_divisor panels; /* along the side that they go first */
    int32_t blocks, threads;
    /* If not 0, loads go along side 1, and into shared memory with rows so many bytes apart. Stores
     * always go along side 0. */
    int32_t pitch;
    /* The side along which the index moves, or NDMI_BOTH_SIDES. That is only for a read, and not
     * for few values. */
    int32_t indexed_side;
} ndmi_panel_job;
enum { NDMI_BOTH_SIDES = 2, NDMI_PANEL_THREADS = 256 };

/* The elements that a thread loads at once. Side 1 of a straight panel is a whole number of them
 * for each. */
#define NDMI_PANEL_BATCH(width, both_sides) \
    ((width) == 16 ? 2 : (width) == 8 || (both_sides) ? 4 : 8)

cudaError_t ndmi_launch_panels(const ndmi_panel_job *job, cudaStream_t stream);

/* Sums of f32 or f64, with no cast. The index has been checked. */
cudaError_t ndmi_launch_atomics(const ndmi_hop_job *job, cudaStream_t stream);

/* A block copies one slab, the table's whole indexed axis, to shared memory, and serves up to
 * `share` picks from there. Axis 0 of the nest counts those shares. There is no cast. */
typedef struct ndmi_slab_job {
    ndmi_hop hop;
    int32_t lowest, bytes; /* of a slab, from its element 0 */
    int32_t share;
    ndmi_axis picks;
    ndmi_index_nest slabs;
} ndmi_slab_job;
cudaError_t ndmi_launch_slabs(const ndmi_slab_job *job, cudaStream_t stream);

/* ---- Picks that may meet ---- */

/* A pick's target is first + the nest's NDMI_DST offset + its coordinate * step. */
typedef struct ndmi_targets {
    ndmi_index_source index;
    int64_t first, step, count;
    ndmi_index_nest picks;
} ndmi_targets;

/* Gives each target's last pick its coordinate, and all others NDMI_SKIPPED. */
typedef struct ndmi_claim_job {
    ndmi_targets targets;
    /* A slot is a word for its last pick, zeroed. In a hash table, a word for the target that holds
     * it follows; otherwise each target has its own. */
    void *slots;
    uint64_t slot_count;
    int32_t word_bytes; /* 4 or 8 */
    bool hashes;
    int64_t *coordinates;
} ndmi_claim_job;
cudaError_t ndmi_launch_claims(const ndmi_claim_job *job, cudaStream_t stream);

/* What a fold is compiled for. */
typedef enum ndmi_fold_kind {
    NDMI_FOLD_BYTES,   /* i8 or u8, into the same dtype */
    NDMI_FOLD_HALVES,  /* 2 bytes into the same dtype, or f16 or bf16 into the other or f32 */
    NDMI_FOLD_WORDS,   /* 4 bytes into the same dtype, or f32 into f16 or bf16 */
    NDMI_FOLD_DOUBLES, /* 8 real bytes into the same dtype */
    NDMI_FOLD_ANY
} ndmi_fold_kind;

typedef struct ndmi_fold {
    ndmi_cast cast;
    int32_t reduction; /* 0 to assign */
    ndmi_fold_kind kind;
} ndmi_fold;

/* A whole write in one launch, without scratch. */
typedef struct ndmi_few_job {
    ndmi_hop hop;
    ndmi_fold fold;
    ndmi_index_nest picks;
    ndmi_copy_nest row;
} ndmi_few_job;
cudaError_t ndmi_launch_few(const ndmi_few_job *job, cudaStream_t stream);

/* Lanes in groups that a block can hold in shared memory, as cells. Axis 0 of the nest counts
 * groups. Within one, offsets fit in 31 bits. */
typedef struct ndmi_lane_groups {
    ndmi_hop hop;
    ndmi_axis picks, lanes;
    int32_t group;
    bool lanes_first;                    /* in memory, and so in the order of picks and of cells */
    ndmi_divisor fast_picks, fast_cells; /* the extents of the faster of the two */
    ndmi_index_nest nest;
} ndmi_lane_groups;

/* A block folds in the picks of one group. The index has been checked. Not for NDMI_FOLD_ANY. */
typedef struct ndmi_lanes_job {
    ndmi_fold fold;
    ndmi_lane_groups groups;
} ndmi_lanes_job;
size_t ndmi_lanes_shared_bytes(ndmi_fold_kind kind, int64_t cells);
cudaError_t ndmi_launch_lanes(const ndmi_lanes_job *job, cudaStream_t stream);

/* ---- Tallies: sums of integers, with no cast ----
 *
 * They check the index as they add. If it is bad, a second kernel takes away what was added, which
 * is exact since integers wrap. */

/* Each block leaves a byte that says whether it met a bad index, so nothing needs clearing. */
typedef struct ndmi_verdicts {
    uint8_t *bad; /* NULL if no index can be bad */
    int64_t blocks;
    int32_t multiprocessors;
    bool undoes; /* this is the second kernel */
} ndmi_verdicts;

/* A block adds up `share` picks of one group. Elements under 4 bytes have no atomics, so there that
 * must be all its picks. Not for an index with few values. */
typedef struct ndmi_lane_tally_job {
    ndmi_verdicts verdicts;
    int32_t share, shares;
    ndmi_lane_groups groups;
} ndmi_lane_tally_job;
cudaError_t ndmi_launch_lane_tally(ndmi_lane_tally_job *job, cudaStream_t stream);

/* Any layout, by atomics. For elements under 4 bytes, the hop's destination is an array of their
 * own in scratch, which starts as NDMI_TALLY_ZERO. Its element k is then added to the one at
 * table + k * unit. */
enum { NDMI_TALLY_ZERO = 0x80 }; /* in each byte; far from a carry either way */
typedef struct ndmi_tally {
    ndmi_verdicts verdicts;
    /* A launch takes the picks of so many coordinates, whose part of the table stays in the cache.
     */
    int64_t window, lowest;
    const uint32_t *found_bad; /* if not NULL, the flag of a check that ran first */
    bool combines;             /* a block has several picks of one lane, so they may meet */
    ndmi_hop hop;
} ndmi_tally;
enum { NDMI_TALLY_BATCH = 512 }; /* items for a block */

typedef struct ndmi_tally_job {
    ndmi_tally tally;
    ndmi_index_nest nest;
} ndmi_tally_job;
cudaError_t ndmi_launch_tally(ndmi_tally_job *job, cudaStream_t stream);

typedef struct ndmi_compact_tally_job {
    ndmi_tally tally;
    ndmi_compact_nest nest;
} ndmi_compact_tally_job;
cudaError_t ndmi_launch_compact_tally(ndmi_compact_tally_job *job, cudaStream_t stream);

typedef struct ndmi_merge_job {
    char *table;
    const char *packed;
    int64_t count, unit;
    int32_t width;
    bool in_vectors; /* all `count` elements are the destination's, with no gaps, aligned to 16 */
    const uint32_t *any_bad;
} ndmi_merge_job;
cudaError_t ndmi_launch_merge(const ndmi_merge_job *job, cudaStream_t stream);

/* ---- Sorted reductions: list, sort, find runs, fold ---- */

/* A target and a value for each pick: 4 and 4, 4 and 8, or 8 and 8 bytes. A value numbers the
 * pick's row in the source, or is the row's one element. */
typedef struct ndmi_pick_list {
    void *targets, *values;
    uint32_t count;
    int32_t target_bytes, value_bytes;
} ndmi_pick_list;

typedef struct ndmi_list_job {
    ndmi_targets targets; /* a pick that is dropped gets targets.count */
    ndmi_pick_list list;  /* values may be NULL */
    const char *src; /* where to read values; if NULL, they are first_value + NDMI_SRC offset */
    int32_t src_width;
    int64_t first_value;
} ndmi_list_job;
cudaError_t ndmi_launch_list(const ndmi_list_job *job, cudaStream_t stream);

/* Sorts stably by the low `bits` of the targets, and leaves the result in `list`, which it may swap
 * with `spare`. With `values`, those are read in place of the list's. With NULL scratch, only gives
 * the bytes of scratch that it needs. */
cudaError_t ndmi_sort_picks(ndmi_pick_list *list, ndmi_pick_list *spare, const void *values,
                            int bits, void *scratch, size_t *scratch_bytes, cudaStream_t stream);

/* The picks of one target in a sorted list. */
typedef struct ndmi_run {
    uint32_t start, length;
} ndmi_run;

/* Among the short runs, those that are long or dropped have length 0. */
typedef struct ndmi_runs {
    ndmi_pick_list list;
    uint64_t dropped_target;
    uint32_t least_long;
    const uint32_t *any_bad;
    uint32_t *short_count, *long_count; /* zeroed */
    ndmi_run *short_runs, *long_runs;
} ndmi_runs;
cudaError_t ndmi_launch_runs(const ndmi_runs *job, cudaStream_t stream);

/* What one thread folds of a short run: a piece of the row's first axis. */
typedef enum ndmi_piece {
    NDMI_PIECE_VECTOR,   /* 16 aligned bytes, on both sides */
    NDMI_PIECE_SHIFTED,  /* 16 bytes that are aligned in the destination, of any contiguous row */
    NDMI_PIECE_ELEMENTS, /* `piece_length` elements, spread evenly */
    NDMI_PIECE_VALUE     /* the row is one element, which the list holds */
} ndmi_piece;

/* The longer is for elements of 2 bytes. NDMI_FOLD_ANY has pieces of one element. */
enum { NDMI_PIECE_LENGTH = 4, NDMI_LONG_PIECE_LENGTH = 8 };

/* NDMI_FOLD_ANY has a list of 8 and 8 bytes, and only it has. */
typedef struct ndmi_fold_job {
    char *dst;
    const char *src;
    const char *src_begin, *src_end; /* as in ndmi_rows_job */
    int64_t unit[2]; /* bytes from one target to the next, and from one value to the next */
    ndmi_fold fold;
    ndmi_runs runs;
    ndmi_piece piece;
    int32_t piece_length;
    ndmi_axis line; /* the row's first axis */
    int64_t pieces;
    uint64_t pieces_magic;
    /* Neighbouring threads take the same piece of a team of short runs, 2 to this many. It is 0
     * unless the pieces are of elements. */
    int32_t team_shift;
    /* So many pieces of one team come before the next team's. That divides the row's pieces. */
    int64_t across;
    uint64_t across_magic;
    int64_t most_runs;
    /* A launch takes the long runs of these lengths, and the short runs only if `shortest` is 0. */
    uint32_t shortest, longest;
    int32_t multiprocessors;
    ndmi_copy_nest lines; /* the row's other axes */
} ndmi_fold_job;
cudaError_t ndmi_launch_fold(const ndmi_fold_job *job, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
