// Short runs: a thread loads and folds all updates of one piece of a row.
#pragma once

#include "kernels/cuda/fold_run.cuh"

template <class F, int N>
NDMI_DEVICE_INLINE void start_sums(const Run<F> &run, Vector<F::width, N> old,
                                   typename F::Sum (&sum)[N])
{
#pragma unroll
    for (int k = 0; k < N; k++)
        sum[k] = F::width == 2 ? F::start(run.job.fold, old[k]) : old[k];
}

// A piece has N elements. `load` starts on a row's, `terms` finishes, and BATCH rows are in flight.
template <class F> struct VectorPiece {
    static constexpr int N = 16 / F::width, BATCH = 4, AHEAD = 0;
    using Loading = Vector<F::width, N>;
    int64_t at;

    NDMI_DEVICE_INLINE VectorPiece(const Run<F> &, int64_t piece) : at(16 * piece) {}
    NDMI_DEVICE_INLINE Loading load(const char *row) const { return Loading::load(row + at); }
    NDMI_DEVICE_INLINE Loading terms(const Loading &in) const { return in; }

    NDMI_DEVICE_INLINE void load_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        start_sums(run, load(run.dst), sum);
    }

    NDMI_DEVICE_INLINE void store_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        F::finish(run.job.fold, sum);
        Loading::pack(sum).store(run.dst + at);
    }
};

template <class F> struct ShiftedPiece {
    static constexpr int N = 16 / F::width, BATCH = 1, AHEAD = 8;
    using Loading = Shifted<F::width, N>;
    using Packed = Vector<F::width, N>;
    const FoldJob &job;
    int64_t at;
    int first, last; // which of its elements lie in the row

    NDMI_DEVICE_INLINE ShiftedPiece(const Run<F> &run, int64_t piece)
        : job(run.job), at(16 * piece - misalignment<16>(run.dst)),
          first(static_cast<int>(max(-at / F::width, int64_t{0}))),
          last(static_cast<int>(min(job.line.extent - at / F::width, int64_t{N})))
    {
    }

    NDMI_DEVICE_INLINE Loading load(const char *row) const
    {
        Loading in;
        if (last > first)
            in.load(job, row + at, first, last);
        return in;
    }

    NDMI_DEVICE_INLINE void prefetch(const char *row) const
    {
        if (last > first)
            ::prefetch(row + at + (last - 1) * F::width);
    }

    NDMI_DEVICE_INLINE Packed terms(const Loading &in) const { return in.get(); }

    NDMI_DEVICE_INLINE void load_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        start_sums(run,
                   last - first == N ? Packed::load(run.dst + at)
                                     : Packed::load_part(run.dst + at, first, last),
                   sum);
    }

    NDMI_DEVICE_INLINE void store_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        F::finish(job.fold, sum);
        if (last - first == N)
            Packed::pack(sum).store(run.dst + at);
        else
            Packed::pack(sum).store_part(run.dst + at, first, last);
    }
};

template <class F, int LENGTH> struct ElementsPiece {
    static constexpr int N = F::width < 16 ? LENGTH : 1, AHEAD = 0;
    static constexpr int BATCH = F::width < 8 && LENGTH == NDMI_PIECE_LENGTH ? 4 : 2;
    struct Loading {
        typename F::Update element[N];
        NDMI_DEVICE_INLINE typename F::Update operator[](int k) const { return element[k]; }
    };
    const FoldJob &job;
    int64_t piece;
    int count = 0;

    NDMI_DEVICE_INLINE ElementsPiece(const Run<F> &run, int64_t piece) : job(run.job), piece(piece)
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

    NDMI_DEVICE_INLINE Loading load(const char *row) const
    {
        Loading updates = {};
        for_each(row, NDMI_SRC,
                 [&](int k, const char *at) { updates.element[k] = F::load_update(job.fold, at); });
        return updates;
    }

    NDMI_DEVICE_INLINE Loading terms(Loading in) const
    {
        map(in.element, in.element, [&](auto update) { return F::term(job.fold, update); });
        return in;
    }

    NDMI_DEVICE_INLINE auto places(const Run<F> &run) const
    {
        return [&](auto function) { for_each(run.dst, NDMI_DST, function); };
    }

    NDMI_DEVICE_INLINE void load_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        F::load_sums(job.fold, places(run), sum);
    }

    NDMI_DEVICE_INLINE void store_sums(const Run<F> &run, typename F::Sum (&sum)[N]) const
    {
        F::store_sums(job.fold, places(run), sum);
    }
};

// Keeps the AHEAD rows after a batch on their way to the cache, which takes no registers.
template <class F, class Piece>
NDMI_DEVICE_INLINE void prefetch_rows(const Run<F> &run, const Piece &piece, uint32_t done)
{
    uint32_t end = min(done + Piece::BATCH + Piece::AHEAD, run.length);
#pragma unroll 1
    for (uint32_t k = done + (done ? Piece::AHEAD : Piece::BATCH); k < end; k += 2) {
        typename F::Number row[2];
        run.list(row, k);
        piece.prefetch(run.row(row[0]));
        piece.prefetch(run.row(row[1]));
    }
}

template <class F, class Piece> NDMI_DEVICE_INLINE void fold_piece(const Run<F> &run, Piece piece)
{
    constexpr int BATCH = Piece::BATCH;
    typename F::Sum sum[Piece::N] = {};
    typename F::Number row[BATCH];
    run.list(row, 0);
    for (uint32_t done = 0; done < run.length; done += BATCH) {
        typename Piece::Loading in[BATCH] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            if (done + b < run.length)
                in[b] = piece.load(run.row(row[b]));
        if (done + BATCH < run.length)
            run.list(row, done + BATCH);
        if (done == 0)
            piece.load_sums(run, sum);
        if constexpr (Piece::AHEAD > 0)
            prefetch_rows(run, piece, done);
        decltype(piece.terms(in[0])) terms[BATCH];
        map(in, terms, [&](const auto &loading) { return piece.terms(loading); });
        F::with_operation(run.job.fold, [&](auto combine) {
#pragma unroll
            for (int b = 0; b < BATCH; b++) {
                if (done + b >= run.length)
                    break;
#pragma unroll
                for (int k = 0; k < Piece::N; k++)
                    sum[k] = combine(sum[k], terms[b][k]);
            }
        });
    }
    piece.store_sums(run, sum);
}

template <class F> NDMI_DEVICE_INLINE void fold_elements(const Run<F> &run, int64_t piece)
{
    if constexpr (F::width == 2) {
        if (run.job.piece_length == NDMI_LONG_PIECE_LENGTH)
            return fold_piece(run, ElementsPiece<F, NDMI_LONG_PIECE_LENGTH>(run, piece));
    }
    fold_piece(run, ElementsPiece<F, NDMI_PIECE_LENGTH>(run, piece));
}

// Reads the aligned vectors that cover the run, as far as the list goes.
template <class F> NDMI_DEVICE_INLINE void fold_values(const Run<F> &run)
{
    constexpr int W = sizeof(typename F::Update), N = 16 / W, BATCH = 4;
    int lead = run.start % N, end = lead + static_cast<int>(run.length);
    const char *values =
        static_cast<const char *>(run.job.runs.list.values) + int64_t{run.start - lead} * W;
    int listed =
        static_cast<int>(min(run.job.runs.list.count - (run.start - lead), uint32_t{INT32_MAX}));
    typename F::Sum sum = load_sum<F>(run.job.fold, run.dst);
    for (int first = 0; first < end; first += BATCH * N) {
        Vector<W, N> in[BATCH] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            int at = first + b * N;
            if (at < end)
                in[b] = at + N <= listed ? Vector<W, N>::load(values + at * W)
                                         : Vector<W, N>::load_part(values + at * W, 0, end - at);
        }
        F::with_operation(run.job.fold, [&](auto combine) {
#pragma unroll
            for (int k = 0; k < BATCH * N; k++)
                if (first + k >= lead && first + k < end)
                    sum = combine(sum, in[k / N][k % N]);
        });
    }
    store_sum<F>(run.job.fold, run.dst, sum);
}

template <class F, ndmi_piece PIECE> NDMI_DEVICE_INLINE void fold_short_runs(const FoldJob &job)
{
    int shift = PIECE == NDMI_PIECE_ELEMENTS ? job.team_shift : 0;
    int64_t runs = *job.runs.short_count, teams = (runs + (1 << shift) - 1) >> shift;
    int64_t count = teams * job.pieces * job.lines.count << shift;
    for (int64_t item = int64_t{blockIdx.x - job.long_blocks} * THREADS + threadIdx.x; item < count;
         item += int64_t{gridDim.x - job.long_blocks} * THREADS) {
        int64_t number = divide(item >> shift, job.across, job.across_magic);
        int64_t turn = number < teams ? 0 : number / teams;
        int64_t place = ((number - turn * teams) << shift) + (item & ((1 << shift) - 1));
        if (shift > 0 && place >= runs)
            continue;
        ndmi_run listed = job.runs.short_runs[place];
        int64_t piece = (item >> shift) + (turn - number) * job.across, line = 0;
        if (piece >= job.pieces) {
            line = divide(piece, job.pieces, job.pieces_magic);
            piece -= line * job.pieces;
        }
        if (listed.length == 0)
            continue;
        Run<F> run(job, listed, line);
        if constexpr (PIECE == NDMI_PIECE_VECTOR)
            fold_piece(run, VectorPiece<F>(run, piece));
        else if constexpr (PIECE == NDMI_PIECE_SHIFTED)
            fold_piece(run, ShiftedPiece<F>(run, piece));
        else if constexpr (PIECE == NDMI_PIECE_ELEMENTS)
            fold_elements(run, piece);
        else
            fold_values(run);
    }
}
