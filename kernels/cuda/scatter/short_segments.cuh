// Short segments: a thread loads and reduces all updates of one piece of a row.
#pragma once

#include "kernels/cuda/scatter/segment.cuh"

// A piece has N elements. `load` reads them from one source row, and `terms` casts them. A thread
// has the loads of BATCH rows in flight at once.
template <class R> struct VectorPiece {
    static constexpr int N = 16 / R::width, BATCH = 4;
    using Loading = Vector<R::width, N>;
    int64_t at;

    NDMI_DEVICE_INLINE VectorPiece(const Segment<R> &, int64_t piece) : at(16 * piece) {}
    NDMI_DEVICE_INLINE Loading load(const char *row) const { return Loading::load(row + at); }
    NDMI_DEVICE_INLINE Loading terms(const Loading &in) const { return in; }

    NDMI_DEVICE_INLINE void load_sums(const Segment<R> &segment, typename R::Sum (&sum)[N]) const
    {
        Loading old = load(segment.dst);
#pragma unroll
        for (int k = 0; k < N; k++)
            sum[k] = R::width == 2 ? R::start(segment.params.op, old[k]) : old[k];
    }

    NDMI_DEVICE_INLINE void store_sums(const Segment<R> &segment, typename R::Sum (&sum)[N]) const
    {
        R::finish(segment.params.op, sum);
        Loading::pack(sum).store(segment.dst + at);
    }
};

template <class R> struct ElementsPiece {
    static constexpr int N = R::width < 16 ? NDMI_PIECE_LENGTH : 1,
                         BATCH = sizeof(typename R::Update) < 8 ? 4 : 2;
    struct Loading {
        typename R::Update element[N];
        NDMI_DEVICE_INLINE typename R::Update operator[](int k) const { return element[k]; }
    };
    const ndmi_segmented_params &params;
    int64_t piece;
    int count = 0;

    NDMI_DEVICE_INLINE ElementsPiece(const Segment<R> &segment, int64_t piece)
        : params(segment.params), piece(piece)
    {
#pragma unroll
        for (int k = 0; k < N; k++)
            count += piece + k * params.pieces < params.line.extent;
    }

    template <class Char, class Function>
    NDMI_DEVICE_INLINE void for_each(Char *row, int role, Function function) const
    {
        row += piece * params.line.stride[role];
#pragma unroll
        for (int k = 0; k < N; k++, row += params.pieces * params.line.stride[role])
            if (k < count)
                function(k, row);
    }

    NDMI_DEVICE_INLINE Loading load(const char *row) const
    {
        Loading updates = {};
        auto places = [&](auto function) { for_each(row, NDMI_SRC, function); };
        R::load_updates(params.op, places, updates.element);
        return updates;
    }

    NDMI_DEVICE_INLINE Loading terms(Loading in) const
    {
        R::make_terms(params.op, in.element);
        return in;
    }

    NDMI_DEVICE_INLINE auto places(const Segment<R> &segment) const
    {
        return [&](auto function) { for_each(segment.dst, NDMI_DST, function); };
    }

    NDMI_DEVICE_INLINE void load_sums(const Segment<R> &segment, typename R::Sum (&sum)[N]) const
    {
        R::load_sums(params.op, places(segment), sum);
    }

    NDMI_DEVICE_INLINE void store_sums(const Segment<R> &segment, typename R::Sum (&sum)[N]) const
    {
        R::store_sums(params.op, places(segment), sum);
    }
};

template <class R, class Piece>
NDMI_DEVICE_INLINE void reduce_piece(const Segment<R> &segment, Piece piece)
{
    constexpr int BATCH = Piece::BATCH;
    typename R::Sum sum[Piece::N] = {};
    typename R::Number row[BATCH];
    segment.list(row, 0);
    for (uint32_t done = 0; done < segment.length; done += BATCH) {
        typename Piece::Loading in[BATCH] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            if (done + b < segment.length)
                in[b] = piece.load(segment.row(row[b]));
        if (done + BATCH < segment.length)
            segment.list(row, done + BATCH);
        if (done == 0)
            piece.load_sums(segment, sum);
        decltype(piece.terms(in[0])) terms[BATCH];
        map(in, terms, [&](const auto &loading) { return piece.terms(loading); });
        R::with_operation(segment.params.op, [&](auto combine) {
#pragma unroll
            for (int b = 0; b < BATCH; b++) {
                if (done + b >= segment.length)
                    break;
#pragma unroll
                for (int k = 0; k < Piece::N; k++)
                    sum[k] = combine(sum[k], terms[b][k]);
            }
        });
    }
    piece.store_sums(segment, sum);
}

template <class R, ndmi_piece PIECE>
NDMI_DEVICE_INLINE void reduce_short_segments(const ndmi_segmented_params &params)
{
    int64_t segments = *params.segments.short_count,
            count = segments * params.pieces * params.lines.count;
    for (int64_t item = int64_t{blockIdx.x - params.long_blocks} * THREADS + threadIdx.x;
         item < count; item += int64_t{gridDim.x - params.long_blocks} * THREADS) {
        int64_t number = divide(item, params.across, params.across_magic);
        int64_t pass = number < segments ? 0 : number / segments; // through all segments
        ndmi_segment listed = params.segments.short_segments[number - pass * segments];
        int64_t piece = item + (pass - number) * params.across, line = 0;
        if (piece >= params.pieces) {
            line = divide(piece, params.pieces, params.pieces_magic);
            piece -= line * params.pieces;
        }
        if (listed.length == 0)
            continue;
        Segment<R> segment(params, listed, line);
        if constexpr (PIECE == NDMI_PIECE_VECTOR)
            reduce_piece(segment, VectorPiece<R>(segment, piece));
        else
            reduce_piece(segment, ElementsPiece<R>(segment, piece));
    }
}
