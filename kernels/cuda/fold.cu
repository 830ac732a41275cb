// Folds sorted picks into their targets. Each element of a target has one owner, which takes its
// updates in order. For a short run, the owner also loads them. For a long one, a whole block loads
// a strip of many rows at once, far ahead of the owners, and many blocks share the row's width.
#include "kernels/cuda/fold.cuh"
#include "kernels/cuda/nest.cuh"

#include <algorithm>

namespace
{

struct Job : ndmi_fold_job {
    uint32_t long_blocks; // the grid's first, so that the longest chains start early
    int32_t strip_shift;  // a strip is 2 to this many loads wide
    int64_t strips;
};

// One run, on one line of the row.
template <class F> struct Run {
    using Number = typename F::Number;
    const Job &job;
    uint32_t start, length;
    char *dst;
    const char *src;

    NDMI_DEVICE_INLINE Run(const Job &job, ndmi_run run, int64_t line)
        : job(job), start(run.start), length(run.length)
    {
        int64_t number[1] = {line}, offset[1][2] = {};
        if (line)
            add_offsets(job.lines, 0, number, offset);
        dst = job.dst + offset[0][NDMI_DST] +
              static_cast<const Number *>(job.runs.list.targets)[start] * job.unit[NDMI_DST];
        src = job.src + offset[0][NDMI_SRC];
    }

    // The numbers of B rows from the run's k-th on. Past its end, they repeat the last.
    template <int B> NDMI_DEVICE_INLINE void list(Number (&row)[B], uint64_t k, int step = 1) const
    {
        const Number *values = static_cast<const Number *>(job.runs.list.values) + start;
#pragma unroll
        for (int b = 0; b < B; b++)
            row[b] = values[min(k + b * step, uint64_t{length - 1})];
    }

    NDMI_DEVICE_INLINE const char *row(Number number) const
    {
        return src + number * job.unit[NDMI_SRC];
    }
};

// ---- Short runs ----

template <class F> struct VectorPiece {
    static constexpr int N = 16 / F::width;
    using Updates = Vector<F::width, N>;
    int64_t at;

    NDMI_DEVICE_INLINE VectorPiece(const Job &, int64_t piece) : at(16 * piece) {}
    NDMI_DEVICE_INLINE Updates load(const char *row) const { return Updates::load(row + at); }

    NDMI_DEVICE_INLINE void load_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        Updates old = load(run.dst);
#pragma unroll
        for (int k = 0; k < N; k++)
            sum[k] = F::width == 2 ? F::start(run.job.fold, old[k]) : old[k];
    }

    NDMI_DEVICE_INLINE void store_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        F::finish(run.job.fold, sum);
        Updates::pack(sum).store(run.dst + at);
    }
};

template <class F> struct ElementsPiece {
    static constexpr int N = F::width < 16 ? NDMI_PIECE_LENGTH : 1;
    struct Updates {
        typename F::Update element[N];
        NDMI_DEVICE_INLINE typename F::Update operator[](int k) const { return element[k]; }
    };
    const Job &job;
    int64_t piece;
    int count = 0;

    NDMI_DEVICE_INLINE ElementsPiece(const Job &job, int64_t piece) : job(job), piece(piece)
    {
#pragma unroll
        for (int k = 0; k < N; k++)
            count += piece + k * job.pieces < job.line.extent;
    }

    template <class Char, class Function>
    NDMI_DEVICE_INLINE void for_each(Char *row, int role, Function function) const
    {
        row += piece * job.line.stride[role];
#pragma unroll
        for (int k = 0; k < N; k++, row += job.pieces * job.line.stride[role])
            if (k < count)
                function(k, row);
    }

    NDMI_DEVICE_INLINE Updates load(const char *row) const
    {
        Updates updates = {};
        for_each(row, NDMI_SRC,
                 [&](int k, const char *at) { updates.element[k] = F::load_update(job.fold, at); });
        return updates;
    }

    NDMI_DEVICE_INLINE void load_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        for_each(run.dst, NDMI_DST, [&](int k, char *at) { sum[k] = F::load_sum(job.fold, at); });
    }

    NDMI_DEVICE_INLINE void store_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        for_each(run.dst, NDMI_DST, [&](int k, char *at) { F::store_sum(job.fold, at, sum[k]); });
    }
};

template <class F, class Piece> NDMI_DEVICE_INLINE void fold_piece(const Run<F> &run, Piece piece)
{
    constexpr int BATCH = sizeof(typename Piece::Updates) > 16 || F::width == 16 ? 2 : 4;
    typename F::Sum sum[Piece::N] = {};
    typename F::Number row[BATCH];
    run.list(row, 0);
    for (uint32_t done = 0; done < run.length; done += BATCH) {
        typename Piece::Updates in[BATCH] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            if (done + b < run.length)
                in[b] = piece.load(run.row(row[b]));
        if (done + BATCH < run.length)
            run.list(row, done + BATCH);
        if (done == 0)
            piece.load_sums(run, sum);
        F::with_operation(run.job.fold, [&](auto combine) {
#pragma unroll
            for (int b = 0; b < BATCH; b++) {
                if (done + b >= run.length)
                    break;
#pragma unroll
                for (int k = 0; k < Piece::N; k++)
                    sum[k] = combine(sum[k], in[b][k]);
            }
        });
    }
    piece.store_sums(run, sum);
}

// The list has room for the aligned vectors that cover it.
template <class F> NDMI_DEVICE_INLINE void fold_values(const Run<F> &run)
{
    constexpr int W = sizeof(typename F::Update), N = 16 / W, BATCH = 4;
    int lead = run.start % N, end = lead + static_cast<int>(run.length);
    const char *values =
        static_cast<const char *>(run.job.runs.list.values) + int64_t{run.start - lead} * W;
    typename F::Sum sum = F::load_sum(run.job.fold, run.dst);
    for (int first = 0; first < end; first += BATCH * N) {
        Vector<W, N> in[BATCH] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            if (first + b * N < end)
                in[b] = Vector<W, N>::load(values + (first + b * N) * W);
        F::with_operation(run.job.fold, [&](auto combine) {
#pragma unroll
            for (int k = 0; k < BATCH * N; k++)
                if (first + k >= lead && first + k < end)
                    sum = combine(sum, in[k / N][k % N]);
        });
    }
    F::store_sum(run.job.fold, run.dst, sum);
}

// Divides `number` in place, and returns the remainder.
NDMI_DEVICE_INLINE int64_t take_piece(const Job &job, int64_t &number)
{
    int64_t whole = number;
    number = divide(whole, job.pieces, job.pieces_magic);
    return whole - number * job.pieces;
}

template <class F, ndmi_piece PIECE> NDMI_DEVICE_INLINE void fold_short_runs(const Job &job)
{
    int64_t runs = *job.runs.short_count, count = runs * job.pieces * job.lines.count;
    for (int64_t item = int64_t{blockIdx.x - job.long_blocks} * THREADS + threadIdx.x; item < count;
         item += int64_t{gridDim.x - job.long_blocks} * THREADS) {
        int64_t number = item, piece = job.runs_first ? 0 : take_piece(job, number);
        int64_t line = number < runs ? 0 : number / runs;
        ndmi_run listed = job.runs.short_runs[number - line * runs];
        if (job.runs_first)
            piece = take_piece(job, line);
        if (listed.length == 0)
            continue;
        Run<F> run(job, listed, line);
        if constexpr (PIECE == NDMI_PIECE_VECTOR)
            fold_piece(run, VectorPiece<F>(job, piece));
        else if constexpr (PIECE == NDMI_PIECE_ELEMENTS)
            fold_piece(run, ElementsPiece<F>(job, piece));
        else
            fold_values(run);
    }
}

// ---- Long runs ----

// A strip's rows pass through registers into shared memory, in the order in which threads load
// them.
template <class F, ndmi_piece PIECE> struct Strip {
    static constexpr bool VECTORS = PIECE == NDMI_PIECE_VECTOR;
    static constexpr int LOAD = VECTORS ? 16 : F::width, PER_LOAD = LOAD / F::width;
    static constexpr int BATCH = LOAD == 16 ? 4 : 8, BYTES = LOAD * BATCH * THREADS;
    static constexpr int WIDEST_SHIFT = VECTORS ? 3 : 5;

    const Run<F> &run;
    int64_t first_column;
    typename F::Number row[BATCH];
    Bits<LOAD> in[BATCH];

    NDMI_DEVICE_INLINE int rows_in_a_pass() const { return THREADS >> run.job.strip_shift; }

    NDMI_DEVICE_INLINE void list(uint64_t done)
    {
        if constexpr (PIECE != NDMI_PIECE_VALUE)
            run.list(row, done + (threadIdx.x >> run.job.strip_shift), rows_in_a_pass());
    }

    NDMI_DEVICE_INLINE void load(uint64_t done)
    {
        const Job &job = run.job;
        int64_t column = first_column + (threadIdx.x & ((1 << job.strip_shift) - 1)) * PER_LOAD;
        done += threadIdx.x >> job.strip_shift;
#pragma unroll
        for (int b = 0; b < BATCH; b++, done += rows_in_a_pass()) {
            if (done >= run.length || column >= job.line.extent)
                in[b] = {};
            else if constexpr (PIECE == NDMI_PIECE_VALUE)
                in[b] =
                    static_cast<const typename F::Update *>(job.runs.list.values)[run.start + done];
            else if constexpr (VECTORS)
                in[b] = load_aligned<16>(run.row(row[b]) + column * F::width);
            else
                in[b] =
                    F::load_update(job.fold, run.row(row[b]) + column * job.line.stride[NDMI_SRC]);
        }
    }

    NDMI_DEVICE_INLINE void fold_rows(int count, typename F::Sum &sum) const
    {
        const char *column = shared_memory + threadIdx.x * F::width;
        int pitch = LOAD << run.job.strip_shift;
        F::with_operation(run.job.fold, [&](auto combine) {
#pragma unroll(F::width < 16 ? 16 : 1)
            for (int k = 0; k < count; k++)
                sum = combine(sum, load_aligned<F::width>(column + k * pitch));
        });
    }

    NDMI_DEVICE_INLINE void fold()
    {
        const Job &job = run.job;
        uint64_t rows = rows_in_a_pass() * BATCH;
        int64_t column = first_column + threadIdx.x;
        bool owns = threadIdx.x < PER_LOAD << job.strip_shift && column < job.line.extent;
        char *dst = run.dst + column * job.line.stride[NDMI_DST];
        typename F::Sum sum = {};
        list(0);
        load(0);
        list(rows);
        if (owns)
            sum = F::load_sum(job.fold, dst);
        for (uint64_t done = 0; done < run.length; done += rows) {
#pragma unroll
            for (int b = 0; b < BATCH; b++)
                store_aligned<LOAD>(shared_memory + (b * THREADS + threadIdx.x) * LOAD, in[b]);
            __syncthreads();
            load(done + rows);
            list(done + 2 * rows);
            if (owns)
                fold_rows(static_cast<int>(min(run.length - done, rows)), sum);
            __syncthreads();
        }
        if (owns)
            F::store_sum(job.fold, dst, sum);
    }
};

template <class F, ndmi_piece PIECE> NDMI_DEVICE_INLINE void fold_long_runs(const Job &job)
{
    using Part = Strip<F, PIECE>;
    int64_t runs = *job.runs.long_count, count = runs * job.strips * job.lines.count;
    for (int64_t item = blockIdx.x; item < count; item += job.long_blocks) {
        int64_t number = item / job.strips, line = number / runs;
        Run<F> run(job, job.runs.long_runs[number - line * runs], line);
        Part{run, (item - number * job.strips) * Part::PER_LOAD << job.strip_shift}.fold();
    }
}

template <class F, ndmi_piece PIECE>
__global__ void __launch_bounds__(THREADS, F::width < 16 ? 4 : 2)
    fold_kernel(const __grid_constant__ Job job)
{
    if (blockIdx.x < job.long_blocks)
        fold_long_runs<F, PIECE>(job);
    else
        fold_short_runs<F, PIECE>(job);
}

// Only the device knows how many runs there are, so blocks stride over the work.
template <class F, ndmi_piece PIECE>
cudaError_t launch_job(const ndmi_fold_job *given, cudaStream_t stream)
{
    using Part = Strip<F, PIECE>;
    constexpr int64_t LONG_BLOCKS = 16, SHORT_BLOCKS = 256; // for each multiprocessor
    Job job = {*given, 0, 0, 0};
    int64_t loads = job.line.extent / Part::PER_LOAD;
    while (job.strip_shift < Part::WIDEST_SHIFT && 1 << job.strip_shift < loads)
        job.strip_shift++;
    job.strips = ((loads - 1) >> job.strip_shift) + 1;
    int64_t most_long = std::min<int64_t>(job.most_runs, job.runs.list.count / job.runs.least_long);
    job.long_blocks = static_cast<uint32_t>(
        std::min(most_long * job.strips * job.lines.count, LONG_BLOCKS * job.multiprocessors));
    int64_t short_blocks =
        std::min((job.most_runs * job.pieces * job.lines.count - 1) / THREADS + 1,
                 SHORT_BLOCKS * job.multiprocessors);
    return launch_blocks(fold_kernel<F, PIECE>, &job, job.long_blocks + short_blocks, THREADS,
                         Part::BYTES, stream);
}

} // namespace

cudaError_t ndmi_launch_fold(const ndmi_fold_job *job, cudaStream_t stream)
{
    if (job->fold.kind == NDMI_FOLD_ANY)
        return launch_job<FoldOfAny, NDMI_PIECE_ELEMENTS>(job, stream);
    return with_fold(job->fold.kind, [&](auto kind) {
        using F = decltype(kind);
        if (job->piece == NDMI_PIECE_VECTOR)
            return launch_job<F, NDMI_PIECE_VECTOR>(job, stream);
        return job->piece == NDMI_PIECE_VALUE ? launch_job<F, NDMI_PIECE_VALUE>(job, stream)
                                              : launch_job<F, NDMI_PIECE_ELEMENTS>(job, stream);
    });
}
