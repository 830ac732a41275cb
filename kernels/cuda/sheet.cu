// Permutations of narrow elements; sheet.h describes the scheme.
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/sheet.h"

namespace
{

constexpr int BAND = NDMI_SHEET_BAND;

NDMI_DEVICE_INLINE int64_t line_offset(const ndmi_sheet_lines &lines, int number)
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

template <int W> struct Sheet {
    static constexpr int PER_WORD = 4 / W;
    const ndmi_sheet_job &job;
    int first_row = 0, first_column = 0;
    int rows_left, row_bytes; // to the matrix's end; that this sheet reads

    NDMI_DEVICE_INLINE const char **row_table() const
    {
        return reinterpret_cast<const char **>(shared_memory);
    }

    // By slot: a word's columns lie job.words slots apart, which keeps a warp's stores in separate
    // banks.
    NDMI_DEVICE_INLINE char **column_table() const
    {
        return reinterpret_cast<char **>(shared_memory + job.column_table_at);
    }

    NDMI_DEVICE_INLINE char *slot(int number) const
    {
        return shared_memory + job.data_at + number * job.pitch;
    }

    // Returns whether words could reach outside the source. Rows past the last repeat it.
    NDMI_DEVICE_INLINE bool list_rows(const char *src) const
    {
        bool at_an_end = false;
#pragma unroll 1
        for (int row = threadIdx.x; row < job.bands * BAND; row += blockDim.x) {
            const char *start = src + line_offset(job.rows, first_row + min(row, rows_left - 1));
            row_table()[row] = start;
            at_an_end |= start - misalignment<4>(start) < job.src_begin ||
                         start + row_bytes + 8 > job.src_end;
        }
        return at_an_end;
    }

    NDMI_DEVICE_INLINE void list_columns(char *dst) const
    {
        int words = static_cast<int>(job.words.value);
#pragma unroll 1
        for (int number = threadIdx.x; number < words * PER_WORD; number += blockDim.x) {
            int column = first_column + number;
            column_table()[number % PER_WORD * words + number / PER_WORD] =
                column < job.columns.count ? dst + line_offset(job.columns, column) : nullptr;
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
        for_each_in_rows<1>(job.bands, job.words, [&](int band, int k) {
            if (band * BAND >= rows_left || 4 * k >= row_bytes)
                return;
            uint32_t word[BAND];
#pragma unroll
            for (int row = 0; row < BAND; row++)
                word[row] = read_word<CAREFUL>(row_table()[band * BAND + row], 4 * k);
#pragma unroll
            for (int vector = 0; vector < W; vector++) {
                Vector<W, 16 / W> column[PER_WORD];
                transpose(word + vector * 16 / W, column);
#pragma unroll
                for (int part = 0; part < PER_WORD; part++)
                    column[part].store(slot(part * job.words.value + k) + (band * W + vector) * 16);
            }
        });
    }

    static NDMI_DEVICE_INLINE void transpose(const uint32_t *row,
                                             Vector<W, 16 / W> (&column)[PER_WORD])
    {
#pragma unroll
        for (int k = 0; k < 4; k++, row += PER_WORD) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                uint32_t halves = half ? 0x7632 : 0x5410;
                uint32_t top = __byte_perm(row[0], row[1], halves);
                if constexpr (W == 2) {
                    column[half].word[k] = top;
                } else {
                    uint32_t bottom = __byte_perm(row[2], row[3], halves);
                    column[2 * half].word[k] = __byte_perm(top, bottom, 0x6420);
                    column[2 * half + 1].word[k] = __byte_perm(top, bottom, 0x7531);
                }
            }
        }
    }

    static NDMI_DEVICE_INLINE int to_next_sector(const char *address)
    {
        return (NDMI_SECTOR - misalignment<NDMI_SECTOR>(address)) % NDMI_SECTOR;
    }

    NDMI_DEVICE_INLINE void store_vectors() const
    {
        using Packed = Vector<W, 16 / W>;
        for_each_in_rows(job.words.value * PER_WORD, job.vectors, [&](int number, int k) {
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
        int count = job.words.value * PER_WORD * MOST, bytes = rows_left * W;
#pragma unroll 1
        for (int item = threadIdx.x; item < count; item += blockDim.x) {
            char *column = column_table()[item / MOST];
            int head = to_next_sector(column), whole = (bytes - head) & ~15;
            int at = item % MOST * W + (HEAD ? 0 : head + whole);
            bool ours = HEAD ? at < head : whole >= 0 && whole < 16 * job.vectors.value;
            if (column && ours && at < bytes)
                store_aligned<W>(column + at, load_aligned<W>(slot(item / MOST) + at));
        }
    }
};

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4)
    sheet_kernel(const __grid_constant__ ndmi_sheet_job job)
{
    Sheet<W> sheet{job};
    char *dst = job.dst;
    const char *src = job.src;
    if (!apply_shift(job.shift, dst, src))
        return;
    find_box(job.grid, dst, src, [&](int axis, int64_t start) {
        if (axis == job.rows.grid_axis)
            sheet.first_row = static_cast<int>(start);
        if (axis == job.columns.grid_axis)
            sheet.first_column = static_cast<int>(start);
    });
    // One past the bands is as good as any more, and keeps the bytes within an int.
    sheet.rows_left = min(job.rows.count - sheet.first_row, job.bands * BAND + 1);
    sheet.row_bytes = W * min(job.columns.count - sheet.first_column,
                              static_cast<int>(job.words.value) * (4 / W));

    sheet.list_columns(dst);
    if (__syncthreads_or(sheet.list_rows(src)))
        sheet.template stage<true>();
    else
        sheet.template stage<false>();
    __syncthreads();
    sheet.store_vectors();
    if (job.misaligned && sheet.first_row == 0)
        sheet.template store_ends<true>();
    if (job.misaligned && sheet.rows_left <= job.bands * BAND)
        sheet.template store_ends<false>();
}

} // namespace

cudaError_t ndmi_launch_sheets(const ndmi_sheet_job *job, cudaStream_t stream)
{
    return launch_blocks(job->width == 1 ? sheet_kernel<1> : sheet_kernel<2>, job, job->grid.count,
                         job->threads, job->shared_bytes, stream);
}
