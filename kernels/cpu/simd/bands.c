/* Transposes large matrices straight from memory to memory.
 *
 *     dst[j, i] = src[i, j]               as in (16384, 16384)
 *
 * Each step takes a cache line from every row of a band, turns those in the first-level cache, and
 * streams a line or two to each of their columns. So reads and writes are always under way
 * together. The next band continues the same columns. */
#include "kernels/cpu/copy/bands.h"
#include "kernels/cpu/common/cell.h"
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/simd/stream.h"

enum {
    LINE = NDMI_CACHE_LINE,
    AHEAD = 4 * LINE, /* of each row, that are on their way */
    PITCH = 3 * LINE  /* of a turned column: a line for what is carried, and the band's two */
};

typedef struct band {
    const char *src; /* of its first row and column */
    char *dst;       /* of its first row, in the matrix's first column */
    int64_t first_column;
    int rows, columns;
    bool opens, closes; /* whether it is the first, or the last, that the share has of its strip */
    int32_t row_offset[NDMI_BAND_ROWS]; /* those past the last repeat it */
} band;

static void list_offsets(int64_t *offset, const ndmi_layout *layout, int side, int64_t first,
                         int count)
{
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, layout, first, first + count); walk.length; ndmi_walk_next(&walk))
        for (int64_t k = 0; k < walk.length; k++)
            *offset++ = walk.offset[side] + k * walk.step[side];
}

static void find_band(band *b, const ndmi_band_params *p, int64_t item, ndmi_share share)
{
    int64_t number = item % p->bands, strip = item / p->bands, first_row = number * p->band_rows;
    int64_t corner[NDMI_ROLES], row_offset[NDMI_BAND_ROWS] = {0};
    b->first_column = strip % p->strips * p->strip_columns;
    b->rows = (int)ndmi_min(p->band_rows, p->row_count - first_row);
    b->columns = (int)ndmi_min(p->strip_columns, p->column_count - b->first_column);
    b->opens = number == 0 || item == share.begin;
    b->closes = number == p->bands - 1 || item == share.end - 1;
    ndmi_layout_offsets(&p->matrices, strip / p->strips, corner);
    list_offsets(row_offset, &p->rows, NDMI_SRC, first_row, b->rows);
    b->src = p->src + corner[NDMI_SRC] + row_offset[0] + b->first_column * p->width;
    b->dst = p->dst + corner[NDMI_DST] + first_row * p->width;
    for (int row = 0; row < NDMI_BAND_ROWS; row++)
        b->row_offset[row] = (int32_t)(row_offset[ndmi_min(row, b->rows - 1)] - row_offset[0]);
}

/* Turns the line's worth that lies `at` bytes into each row. It goes a few rows at a time, so that
 * the shuffle runs while the lines further on are asked for. */
NDMI_INLINE void turn_step(char *turned, ndmi_shuffle *shuffle, const band *b, const band *next,
                           int64_t at)
{
    int64_t width = shuffle->width, beyond = at + AHEAD - b->columns * width;
    const band *later = beyond < 0 ? b : next;
    const char *wanted = later->src + (beyond < 0 ? at + AHEAD : beyond);
    for (int first = 0; first < b->rows; first += shuffle->rows) {
        for (int row = first; row < first + shuffle->rows; row++)
            __builtin_prefetch(wanted + later->row_offset[row], 0, 2); /* to the second level */
        shuffle->in_row = b->row_offset + first;
        LEVEL(shuffle)(turned + first * width, b->src + at, shuffle);
    }
}

/* A band leaves what does not fill its last cache line to the next. The carries are all put in
 * place first, since a load would wait for stores that it straddles. */
NDMI_INLINE void store_with_carries(const band *b, ndmi_strip *strip, int first, int end,
                                    char *turned, int bytes)
{
    for (int64_t column = first; column < end && !b->opens; column++)
        ndmi_copy_cell(turned + (column - first) * PITCH - LINE, strip->carried[column], LINE,
                       NDMI_WIDEST_UNIT);
    for (int column = first; column < end; column++, turned += PITCH) {
        char *dst = b->dst + strip->dst_offset[column];
        int shared = (int)((uintptr_t)dst % LINE), before = b->opens ? 0 : shared;
        stream_bytes(dst - before, turned - before, before + bytes - (b->closes ? 0 : shared));
        if (!b->closes)
            ndmi_copy_cell(strip->carried[column], turned + bytes - LINE, LINE, NDMI_WIDEST_UNIT);
    }
}

NDMI_INLINE void store_lines(const band *b, const ndmi_strip *strip, int first, int end,
                             const char *turned, int bytes)
{
    for (int column = first; column < end; column++, turned += PITCH)
        for (int at = 0; at < bytes; at += LINE)
            stream_line(b->dst + strip->dst_offset[column] + at, turned + at);
}

void LEVEL(copy_bands)(void *band_params, ndmi_share share)
{
    static const int32_t origin = 0;
    const ndmi_band_params *p = band_params;
    ndmi_strip *strip = &p->by_worker[share.worker];
    int width = p->width, step = LINE / width;
    _Alignas(LINE) char turned[LINE / 2 * PITCH];
    int32_t out_column[LINE / 2];
    for (int column = 0; column < step; column++)
        out_column[column] = column * PITCH + LINE;
    ndmi_shuffle shuffle = {NDMI_BY_BLOCK, width,   2 * NDMI_BLOCK_BYTES / width,
                            step,          1,       NULL,
                            out_column,    &origin, &origin};
    band next;
    find_band(&next, p, share.begin, share);
    for (int64_t item = share.begin; item < share.end; item++) {
        const band b = next;
        find_band(&next, p, ndmi_min(item + 1, share.end - 1), share);
        if (b.opens)
            list_offsets(strip->dst_offset, &p->columns, NDMI_DST, b.first_column, b.columns);
        for (int first = 0; first < b.columns; first += step) {
            /* A short last step starts early, so that it reads nothing past the rows' ends. */
            int end = (int)ndmi_min(first + step, b.columns);
            char *fresh = turned + LINE + (int64_t)(first + step - end) * PITCH;
            turn_step(turned, &shuffle, &b, &next, (int64_t)(end - step) * width);
            if (p->carries)
                store_with_carries(&b, strip, first, end, fresh, b.rows * width);
            else
                store_lines(&b, strip, first, end, fresh, b.rows * width);
        }
    }
    fence_streams();
}
