/* The tuning table: every threshold by which a route is chosen, with its reason. The numbers were
 * measured on an H100. Those that follow from a card's size are functions of its description.
 * CONTRIBUTING.md says how to retune them. */
#ifndef NDMI_CUDA_TUNING_H
#define NDMI_CUDA_TUNING_H

#include "backends/cuda/select/route.h"

/* ---- All routes ---- */

/* The blocks that keep a card busy. Tiles shrink to make so many. */
static inline int64_t blocks_to_fill(const ndmi_device *device)
{
    return 4 * device->multiprocessors;
}

/* ---- Copies ---- */

enum {
    /* Elements. With fewer the launch is the cost, and planning a tile would only add to it. */
    MIN_PLANNED_COPY = 1 << 14,
    /* Elements. Up to here, one for each thread gives the least latency. */
    MAX_SMALL_COPY = 1 << 16,
    /* Elements or units. A larger copy in a batch is worth a launch, and its own best kernel. */
    MAX_BATCHED_COPY = 1 << 18,

    /* Bytes. Shorter rows waste the sectors at their ends, and a tile joins them into longer runs.
     */
    MIN_COPIED_ROW = 1024,
    MIN_COPIED_ALIGNED_ROW = 256,
    /* Bytes. A shorter row of a fill holds few whole vectors. */
    MIN_FILLED_ROW = 32,

    /* Bytes. A smaller tile does not repay its tables, and a larger one leaves no room for them. */
    MIN_TILE_BYTES = 4 << 10,
    MAX_TILE_BYTES = NDMI_SHARED_LIMIT - (4 << 10),
    /* Bytes of a tile's runs. Shorter ones are not worth weighing. */
    MIN_TILE_RUN = 16,
    /* Bytes of a run that the bulk copy engine loads faster than threads do. */
    MIN_BULK_RUN = 128,
    /* Bytes of a copy that takes longer to move than many shapes take to weigh. */
    MIN_THOROUGH_COPY = 64 << 20,
    /* Aligned runs are worth moving one part in this many twice. */
    OVERLAP_PARTS = 8,

    /* Turns of shared memory's banks for 256 bytes. Global memory takes some 20 over as much, which
     * must also cover the tables and the loads. */
    ENOUGH_BANK_TURNS = 8,
    /* Tiles. A smaller copy is over before paddings against bank conflicts have been tried. */
    MIN_PADDED_TILES = 2048,

    /* Bytes along the two edges of a register transpose's tile: a line of loads, and two of stores.
     */
    TRANSPOSE_ROW_BYTES = NDMI_LINE,
    TRANSPOSE_COLUMN_BYTES = 2 * NDMI_LINE,
    /* Elements. In a smaller matrix, a tile of more axes has longer runs. */
    MIN_TRANSPOSED_COLUMNS = 128,
    MIN_TRANSPOSED_ROWS = 256,
    /* A column's end splits a stored sector, which costs as much as this many ends of rows. */
    COLUMN_END_WEIGHT = 6
};

/* The model of a tiled copy's time, in thousandths of a plain copy's. Most weights are a
 * least-squares fit to 31,000 timed tilings of random permutations. */
enum {
    COST_UNIT = 1000,

    /* Memory's time. Weights for the end of a run are divided by its bytes. */
    COST_REPEATED = 330, /* for moving everything twice, where tiles step back */
    COST_SHARED = 150,   /* for reading everything twice, where tiles share sectors */
    COST_GAPS = 400,     /* for reading as many bytes again in the gaps of runs */
    COST_SRC_RUN_END = 10 * COST_UNIT,
    COST_DST_RUN_END = 6 * COST_UNIT,
    COST_SPLIT_LINE = 5 * COST_UNIT,
    COST_SPLIT_SECTOR = 62 * COST_UNIT, /* the cache has to fetch the rest of it */
    COST_TILE_KIB = 2,                  /* large tiles spread the traffic over more pages at once */

    /* A multiprocessor's time, for each of these in a byte. */
    COST_ELEMENT = 700,
    COST_SINGLE_STORE = 2200,
    COST_TILE = 5600 * COST_UNIT,
    COST_ONE_RUN_TILE = 2200 * COST_UNIT, /* which has no table of rows to make */

    /* What a register transpose usually takes. */
    COST_REGISTER_TRANSPOSE = 1210
};

/* ---- Gathers, and scatters whose entries name different rows ---- */

/* Up to so many items the launch is the cost. Beyond, a thread takes several to share instructions.
 */
static inline int64_t max_small_move(const ndmi_device *device)
{
    return blocks_to_fill(device) * NDMI_THREADS;
}

/* The bytes of a table that the cache holds beside the other operands' traffic. */
static inline int64_t max_cached_table(const ndmi_device *device)
{
    return device->cache_bytes / 2;
}

/* With under three blocks on a multiprocessor, it would stand still while a slice loads. A longer
 * indexed axis is packed instead. */
static inline int64_t max_gathered_slice(const ndmi_device *device)
{
    return device->shared_bytes / 3;
}

enum {
    /* Bytes. A multiprocessor's cache serves a smaller slice as well as shared memory does. */
    MIN_GATHERED_SLICE = 8 << 10,
    /* Entries for a block, which repay loading a slice. It gets more if the slice is large. */
    GATHER_SHARE = 8 << 10,
    /* Bytes of a slice. With more for each entry, many of its sectors would be loaded for nothing.
     */
    MAX_GATHERED_BYTES_PER_ENTRY = NDMI_SECTOR / 2,
    /* Bytes from one of its elements to the next. Wider gaps would waste shared memory. */
    MAX_GATHERED_STEP = 8,

    /* Items. A tile's edges take a while to list, which fewer do not repay. */
    MIN_TILED_MOVE = 1 << 15,
    /* Bytes. A warp's entries along a shorter indexed axis share cache lines. */
    SHORT_AXIS = 2 << 10,
    /* Elements along a tile's edge. A shorter one fills too little of a sector, or of a warp. */
    MIN_TILE_EDGE = 4,
    MAX_TILE_EDGE = 1024,
    /* Elements along which a transposing tile stores, at the least. Twice as many if they are
     * narrow, so that they fill a cache line. */
    TRANSPOSING_TILE_EDGE = 64,
    /* Bytes of a transposing tile, so that six blocks fit on a multiprocessor. */
    TRANSPOSING_TILE_BYTES = 16 << 10,
    /* Its elements where each has an index of its own: scattered loads gain from more blocks. */
    SCATTERED_TILE_AREA = 2048,
    /* Elements of a straight tile for each thread, over which the edges' cost spreads. */
    STRAIGHT_TILE_DEPTH = 16,

    /* Elements of a move that repays the further launches of packing. */
    MIN_PACKED_MOVE = 1 << 20,
    /* Bytes. A strip of this size takes far longer than its launches. */
    PACKED_STRIP_BYTES = 64 << 20
};

/* ---- Scatters whose entries may name the same row ---- */

/* A thread waits on memory for every few updates of a short segment. So a segment is long once that
 * would be a noticeable part of the call: one update for this many bytes of all updates. */
static inline int64_t bytes_for_an_update(const ndmi_device *device)
{
    return device->multiprocessors * (56 << 10);
}

/* Blocks that stride over the long segments, and over the short ones. More would find no work. */
static inline int64_t max_long_blocks(const ndmi_device *device)
{
    return 4 * blocks_to_fill(device);
}
static inline int64_t max_short_blocks(const ndmi_device *device)
{
    return 64 * blocks_to_fill(device);
}

/* The blocks with a multisplit that the card holds at once. */
static inline int64_t resident_splits(const ndmi_device *device)
{
    return 2 * device->multiprocessors;
}

/* The bins that fit beside such a block's tables. */
static inline int64_t max_ordered_bins(const ndmi_device *device, int32_t sum_width)
{
    int64_t bins = (device->shared_bytes - NDMI_BINS_BYTES(sum_width, 0)) / (sum_width + 1);
    return bins < NDMI_MAX_BINS ? bins : NDMI_MAX_BINS;
}

enum {
    /* Elements. Beyond this, finding the duplicates once costs less than in each block. */
    MAX_SMALL_SCATTER = 1 << 20,
    /* Entries, and units of up to 16 bytes, of an assignment whose blocks each do that. */
    MAX_SMALL_ASSIGNED_ENTRIES = 4096,
    MAX_SMALL_ASSIGNED_ITEMS = 1 << 22,
    /* Entries that each block filters in less time than a partition takes. */
    MAX_FILTERED_ENTRIES = 1 << 13,
    /* Elements. With more, rows repay a sort or a search for last writers, which is made once for
       all their columns. */
    MAX_BINNED_ROWS = 1 << 21,
    /* Entries. With so many, rows may crowd into a chain, which a histogram does not have. */
    MIN_CROWDED_ENTRIES = 2048,
    /* log2 of the keys that fill a sector or so. */
    SECTOR_GRAIN = 3,

    /* Items that repay a block's table in shared memory. */
    MIN_BLOCK_ITEMS = 512,
    /* One block gets through this many in the time that a sort takes to start. */
    QUICK_BLOCK_ITEMS = 16384,
    /* Bins for a block, if it has a choice: several such blocks fit on a multiprocessor. */
    BLOCK_BINS = 8192,
    /* Entries that repay a further block for the same part of the table. */
    MIN_HISTOGRAM_SHARE = 4096,
    /* With more of a table for each entry, the time would grow with the table and not the index. An
     * ordered kernel loads every bin, where a histogram only clears it. */
    MAX_LOADED_BINS_PER_ENTRY = 4,
    MAX_CLEARED_BINS_PER_ENTRY = 16,
    /* The same for bytes of scratch that must be cleared: last-writer slots, and totals of narrow
       elements. Beyond it they give way to a hash table, which is twice as slow, and to a sort.
       With a packed strip, this must stay within the 48 that users are promised. */
    MAX_CLEARED_BYTES_PER_ENTRY = 48 - NDMI_STRIP_BYTES_PER_ENTRY,

    /* Bytes. On wider rows, a sort beats atomics. */
    MAX_ATOMIC_ROW = 32,

    /* What sorting an entry costs, in bytes moved. */
    SORT_BYTES_PER_ENTRY = 128,
    /* Updates of a long segment at the least; twice as many if its row is not in vectors. */
    MIN_LONG_SEGMENT = 32,
    /* Entries. With so many, a long segment's chain can be most of a call, and repays the narrow
       strips with which a free order avoids it. */
    MIN_HELPED_ENTRIES = 1 << 15,
    /* Elements of a long segment that keep its block busy. */
    LONG_SEGMENT_ELEMENTS = 512,
    /* With so many entries for each row of the table, the source is most of the traffic, and the
     * order of the work should suit it alone. */
    BUSY_ROW_ENTRIES = 4
};

/* ---- Fused moves ---- */

enum {
    /* Entries of a long segment at the least, which then fill one step of its block. */
    MIN_LONG_FUSED_SEGMENT = NDMI_THREADS,
    /* Entries. With so many, a chain can take longer than the launch that avoids it. */
    MIN_SPREAD_ENTRIES = 4096,
    /* Rows that a thread of a team loads at once. It gets through a segment so many times as fast.
     */
    TEAM_BATCH = 4,
    /* Spans that a team takes in turn. By then, resolving their segment is a small part of the
       work. */
    MAX_TEAM_TURNS = 8,
    /* Times that the teams should still fill the card, so that the last ones do not leave it idle.
     */
    MIN_TEAM_WAVES = 3,

    /* Elements. With more, wide rows keep their teams busy, and need no stage in shared memory. */
    MAX_STREAMED_ELEMENTS = 1 << 22,
    CROWDED_STAGES = 4, /* they take about as long as sharing the rows out again */
    /* Offsets, or places of an order, that each block checks in less time than a launch takes. */
    MAX_SELF_CHECKED = 2048
};

/* ---- Scaled casts ---- */

enum {
    /* Threads of a small call's blocks, which shrink to reach more multiprocessors. */
    MIN_SCALED_THREADS = 64,
    /* Lanes across the destination's lines. With fewer, a warp's stores make long enough runs. */
    MIN_TURNED_RUN = 8,
    /* Such lanes at most, which leaves enough slots for long runs along the lines. */
    MAX_TURNED_RUN = 64,
    /* Threads. Fewer wait less at the barriers around a team's scale. */
    DEQUANTIZE_THREADS = 128,
    /* Lanes across the lines of both sides, where a scale is a column's: a cache line of codes. */
    MAX_RUN_ACROSS = NDMI_LINE,
    /* Bytes that lie side by side in the blocks of one CTA. With fewer, so much of each sector is
     * wasted that reading the source twice is faster. */
    MIN_RUN_ACROSS_BLOCKS = 16
};

/* ---- Comparisons and digests ---- */

enum {
    /* Rows, and a comparison's columns. With fewer, most of a tile of runs would be empty, unless
       the rows are interleaved. */
    MIN_RUN_ROWS = 32,
    /* Elements and bytes of a matrix whose rows are interleaved or short, for the same reason. */
    MIN_COMPARED_MATRIX = 2 << 10,
    MIN_DIGESTED_MATRIX_BYTES = 8 << 10,
    /* Of a line. In a shorter one, most leaves would be left to the launch that takes the ends. */
    MIN_DIGESTED_LINE_BYTES = 2 * NDMI_LEAF_BYTES,
    /* The ends of longer lines cost less than the instructions that join the rows. */
    MAX_JOINED_LINE_BYTES = 16 * NDMI_LEAF_BYTES,
    /* Leaves that a thread hashes in turn. A tile of runs may load one more than it hashes. */
    MAX_ROW_LEAVES = 24,
    /* Units. Such lines leave half of a comparison's tile of runs empty, and give slabs long runs.
     */
    MAX_SLAB_LINE = 64,
    /* The bytes of a slab's slots for each of its own. Shorter runs are loaded as fast by units. */
    MAX_SLAB_WASTE = 2,
    /* With fewer, most threads would idle. A gap in `a` ends a comparison's slab, however small. */
    MIN_SLAB_SLOTS = NDMI_THREADS * NDMI_SLAB_SLOTS / 3,
    /* Bytes. Lines that are aligned to more are loaded as fast unit by unit. */
    MAX_UNALIGNED_UNIT = 4
};

/* The bytes of a line that gains from unaligned pieces. A digest pays for each line's end. */
static inline int64_t min_unaligned_line(bool compares, int64_t unit)
{
    return compares ? 32 : 32 * unit * unit;
}

#endif
