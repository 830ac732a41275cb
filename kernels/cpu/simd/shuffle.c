/* Transposes matrices that lie in the cache.
 *
 *     dst[j, i] = src[i, j]               as in a (32, 64) slice of a tile of f32 */
#include "kernels/cpu/common/cell.h"
#include "kernels/cpu/simd/lanes.h"
#include "src/core/arith.h"

#define UNROLLED _Pragma("GCC unroll 16")

/* Rows that are transposed together. Each lane has `side` of them, for a square of that side. */
typedef struct band {
    const char *row[LANES][NDMI_BLOCK_BYTES];
    int gap; /* in a column, from the first lane's cells to the last's */
} band;

/* Transposes the squares at `offset` in the rows, and stores their first `columns` columns. Zipping
 * the upper half of the rows with the lower rotates the bits of a cell's number by one, so
 * log2(side) rounds swap row and column. */
NDMI_INLINE void transpose_block(char *out, const int32_t *out_column, int columns, const band *b,
                                 int64_t offset, int width)
{
    const int side = NDMI_BLOCK_BYTES / width;
    lanes rows[NDMI_BLOCK_BYTES], zipped[NDMI_BLOCK_BYTES];
    UNROLLED for (int k = 0; k < side; k++) rows[k] =
        load_lanes(b->row[0][k] + offset, b->row[LANES - 1][k] + offset);
    UNROLLED for (int round = 0; round < __builtin_ctz((unsigned)side); round++)
    {
        UNROLLED for (int k = 0; k < side; k++) zipped[k] =
            zip(rows[k / 2], rows[(k + side) / 2], width, k % 2);
        UNROLLED for (int k = 0; k < side; k++) rows[k] = zipped[k];
    }
    UNROLLED for (int k = 0; k < side; k++) if (k < columns)
        store_lanes(out + out_column[k], b->gap, rows[k]);
}

/* The last lane's rows begin `apart` rows after the first's. Here and in by_block, a last block
 * that would stick out steps back instead, and does some cells again. */
NDMI_INLINE void transpose_band(char *out, const char *in, const ndmi_shuffle *s, int64_t first_row,
                                int apart, int width)
{
    const int64_t side = NDMI_BLOCK_BYTES / width, last = s->columns - side;
    band b;
    b.gap = apart * width;
    UNROLLED for (int k = 0; k < side; k++)
    {
        b.row[0][k] = in + s->in_row[first_row + k];
        b.row[LANES - 1][k] = in + s->in_row[first_row + k + apart];
    }
    out += first_row * width;
    if (last < 0) {
        transpose_block(out, s->out_column, s->columns, &b, 0, width);
        return;
    }
    for (int64_t column = 0; column < last; column += side)
        transpose_block(out, s->out_column + column, (int)side, &b, column * width, width);
    transpose_block(out, s->out_column + last, (int)side, &b, last * width, width);
}

NDMI_INLINE void by_block(char *out, const char *in, const ndmi_shuffle *s, int width)
{
    const int side = NDMI_BLOCK_BYTES / width, height = LANES * side;
    if (LANES > 1 && s->rows < height) {
        transpose_band(out, in, s, 0, s->rows - side, width);
        return;
    }
    for (int64_t row = 0; row < s->rows; row += height)
        transpose_band(out, in, s, ndmi_min(row, s->rows - height), height - side, width);
}

/* Loops that compilers know as interleaved loads and stores, given constant `channels`. */
NDMI_INLINE void split(char *restrict a, char *restrict b, char *restrict c, char *restrict d,
                       const char *restrict in, int64_t count, int channels, int width)
{
    for (int64_t k = 0; k < count; k++) {
        memcpy(a + k * width, in + k * channels * width, (size_t)width);
        memcpy(b + k * width, in + (k * channels + 1) * width, (size_t)width);
        if (channels > 2)
            memcpy(c + k * width, in + (k * channels + 2) * width, (size_t)width);
        if (channels > 3)
            memcpy(d + k * width, in + (k * channels + 3) * width, (size_t)width);
    }
}

NDMI_INLINE void interleave(char *restrict out, const char *restrict a, const char *restrict b,
                            const char *restrict c, const char *restrict d, int64_t count,
                            int channels, int width)
{
    for (int64_t k = 0; k < count; k++) {
        memcpy(out + k * channels * width, a + k * width, (size_t)width);
        memcpy(out + (k * channels + 1) * width, b + k * width, (size_t)width);
        if (channels > 2)
            memcpy(out + (k * channels + 2) * width, c + k * width, (size_t)width);
        if (channels > 3)
            memcpy(out + (k * channels + 3) * width, d + k * width, (size_t)width);
    }
}

NDMI_INLINE void by_channel(char *out, const char *in, const ndmi_shuffle *s, int channels,
                            int width)
{
    const int32_t *at = s->method == NDMI_DEINTERLEAVE ? s->out_column : s->in_row;
    int32_t third = at[channels > 2 ? 2 : 0], last = at[channels - 1];
    if (s->method == NDMI_DEINTERLEAVE)
        split(out + at[0], out + at[1], out + third, out + last, in + s->in_row[0], s->rows,
              channels, width);
    else
        interleave(out + s->out_column[0], in + at[0], in + at[1], in + third, in + last,
                   s->columns, channels, width);
}

NDMI_INLINE void by_vector(char *out, const char *in, const ndmi_shuffle *s, int width)
{
    int channels = s->method == NDMI_DEINTERLEAVE ? s->columns : s->rows;
    if (s->method == NDMI_BY_BLOCK)
        by_block(out, in, s, width);
    else if (channels == 2)
        by_channel(out, in, s, 2, width);
    else if (channels == 3)
        by_channel(out, in, s, 3, width);
    else
        by_channel(out, in, s, NDMI_MAX_CHANNELS, width);
}

NDMI_INLINE void by_cell(char *out, const char *in, const ndmi_shuffle *s, int width, int unit)
{
    for (int64_t column = 0; column < s->columns; column++) {
        char *to = out + s->out_column[column];
        _Pragma("GCC unroll 4") for (int64_t row = 0; row < s->rows; row++)
            ndmi_copy_cell(to + row * width, in + s->in_row[row] + column * width, width, unit);
    }
}

void LEVEL(shuffle)(char *out, const char *in, const ndmi_shuffle *shuffle)
{
    const ndmi_shuffle s = *shuffle; /* a copy, which no store can alias */
    for (int m = 0; m < s.matrices; m++) {
        char *to = out + s.out_matrix[m];
        const char *from = in + s.in_matrix[m];
#define BY_CELL(width, unit) by_cell(to, from, &s, width, unit)
        if (s.method == NDMI_BY_CELL)
            NDMI_FOR_WIDTH(s.width, BY_CELL);
        else if (s.width == 1)
            by_vector(to, from, &s, 1);
        else if (s.width == 2)
            by_vector(to, from, &s, 2);
        else if (s.width == 4)
            by_vector(to, from, &s, 4);
        else
            by_vector(to, from, &s, 8);
    }
}
