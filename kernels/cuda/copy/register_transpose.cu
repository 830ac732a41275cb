// Permutes elements of 1 or 2 bytes, which it moves as packed words:
//
//     dst[j, i] = src[i, j]          e.g. u8 (8191, 8193)
//
// register_transpose.h describes the scheme.
#include "kernels/cuda/copy/box.cuh"
#include "kernels/cuda/copy/register_transpose.h"

namespace
{

constexpr int BAND = NDMI_TRANSPOSE_BAND;

NDMI_DEVICE_INLINE int64_t line_offset(const ndmi_matrix_lines &lines, int number)
{
    int64_t offset = 0;
#pragma unroll 1
    for (int k = 0; k < lines.rank; k++) {
        int rest = divide(number, lines.axis[k].extent);
        offset +=
            (number - rest * static_cast<int>(lines.axis[k].extent.value)) * lines.axis[k].stride;
        number = rest;
    }
    return offset;
}

template <int W> struct Tile {
    static constexpr int PER_WORD = 4 / W;
    const ndmi_transpose_params &params;
    int first_row = 0, first_column = 0;
    int rows_left; // from the tile's first row to the matrix's end
    int row_bytes; // that the tile reads of each row

    NDMI_DEVICE_INLINE const char **row_table() const
    {
        return reinterpret_cast<const char **>(shared_memory);
    }

    // By slot: a word's columns lie params.words slots apart, which keeps a warp's stores in
    // separate banks.
    NDMI_DEVICE_INLINE char **column_table() const
    {
        return reinterpret_cast<char **>(shared_memory + params.column_table_at);
    }

    NDMI_DEVICE_INLINE char *slot(int number) const
    {
        return shared_memory + params.data_at + number * params.pitch;
    }

    // Returns whether words could reach outside the source. Rows past the last repeat it.
    NDMI_DEVICE_INLINE bool list_rows(const char *src) const
    {
        bool at_an_end = false;
#pragma unroll 1
        for (int row = threadIdx.x; row < params.bands * BAND; row += blockDim.x) {
            const char *start = src + line_offset(params.rows, first_row + min(row, rows_left - 1));
            row_table()[row] = start;
            at_an_end |= start - misalignment<4>(start) < params.src_begin ||
                         start + row_bytes + 8 > params.src_end;
        }
        return at_an_end;
    }

    NDMI_DEVICE_INLINE void list_columns(char *dst) const
    {
        int words = static_cast<int>(params.words.value);
#pragma unroll 1
        for (int number = threadIdx.x; number < words * PER_WORD; number += blockDim.x) {
            int column = first_column + number;
            column_table()[number % PER_WORD * words + number / PER_WORD] =
                column < params.columns.count ? dst + line_offset(params.columns, column) : nullptr;
        }
    }

    template <bool CAREFUL> NDMI_DEVICE_INLINE uint32_t read_word(const char *row, int at) const
    {
        if constexpr (CAREFUL)
            return Vector<1, 4>::load_part(row + at, 0, row_bytes - at).word[0];
        int shift = misalignment<4>(row);
        const char *aligned = row - shift + at;
        return __funnelshift_r(load_global<4>(aligned), load_global<4>(aligned + 4), 8 * shift);
    }

    template <bool CAREFUL> NDMI_DEVICE_INLINE void stage() const
    {
        for_each_in_rows<1>(params.bands, params.words, [&](int band, int k) {
            if (band * BAND >= rows_left || 4 * k >= row_bytes)
                return;
            Vector<W, PER_WORD> word[W][BAND / W];
#pragma unroll
            for (int row = 0; row < BAND; row++)
                word[row / (BAND / W)][row % (BAND / W)] = {
                    read_word<CAREFUL>(row_table()[band * BAND + row], 4 * k)};
#pragma unroll
            for (int vector = 0; vector < W; vector++) {
                Vector<W, 16 / W> column[PER_WORD];
                transpose(word[vector], column);
#pragma unroll
                for (int part = 0; part < PER_WORD; part++)
                    column[part].store(slot(part * params.words.value + k) +
                                       (band * W + vector) * 16);
            }
        });
    }

    static NDMI_DEVICE_INLINE int to_next_sector(const char *address)
    {
        return (NDMI_SECTOR - misalignment<NDMI_SECTOR>(address)) % NDMI_SECTOR;
    }

    NDMI_DEVICE_INLINE void store_vectors() const
    {
        using Packed = Vector<W, 16 / W>;
        for_each_in_rows(params.words.value * PER_WORD, params.vectors, [&](int number, int k) {
            char *column = column_table()[number];
            int at = to_next_sector(column) + 16 * k;
            if (!column || at + 16 > rows_left * W)
                return;
            const char *aligned = slot(number) + at / 16 * 16;
            Packed vector = Packed::load(aligned);
            if (at % 16)
                vector = shift_down(vector, Packed::load(aligned + 16), at % 16);
            store_global(column + at, vector);
        });
    }

    // What no vector holds, at the two ends of the matrix's columns.
    template <bool HEAD> NDMI_DEVICE_INLINE void store_ends() const
    {
        constexpr int MOST = (HEAD ? NDMI_SECTOR : 16) / W;
        int count = params.words.value * PER_WORD * MOST, bytes = rows_left * W;
#pragma unroll 1
        for (int item = threadIdx.x; item < count; item += blockDim.x) {
            char *column = column_table()[item / MOST];
            int head = to_next_sector(column), whole = (bytes - head) & ~15;
            int at = item % MOST * W + (HEAD ? 0 : head + whole);
            bool ours = HEAD ? at < head : whole >= 0 && whole < 16 * params.vectors.value;
            if (column && ours && at < bytes)
                store_aligned<W>(column + at, load_aligned<W>(slot(item / MOST) + at));
        }
    }
};

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4)
    transpose_kernel(const __grid_constant__ ndmi_transpose_params params)
{
    Tile<W> tile{params};
    char *dst = params.dst;
    const char *src = params.src;
    if (!apply_shift(params.shift, dst, src))
        return;
    find_box(params.grid, dst, src, [&](int axis, int64_t start) {
        if (axis == params.rows.grid_axis)
            tile.first_row = static_cast<int>(start);
        if (axis == params.columns.grid_axis)
            tile.first_column = static_cast<int>(start);
    });
    // Only whether the matrix ends within this tile matters, so rows_left is capped to fit an int.
    tile.rows_left = min(params.rows.count - tile.first_row, params.bands * BAND + 1);
    tile.row_bytes = W * min(params.columns.count - tile.first_column,
                             static_cast<int>(params.words.value) * (4 / W));

    tile.list_columns(dst);
    if (__syncthreads_or(tile.list_rows(src)))
        tile.template stage<true>();
    else
        tile.template stage<false>();
    __syncthreads();
    tile.store_vectors();
    if (params.misaligned && tile.first_row == 0)
        tile.template store_ends<true>();
    if (params.misaligned && tile.rows_left <= params.bands * BAND)
        tile.template store_ends<false>();
}

} // namespace

cudaError_t ndmi_launch_register_transpose(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_transpose_params>(launch);
    return start(params.width == 1 ? transpose_kernel<1> : transpose_kernel<2>, params, launch,
                 stream);
}
