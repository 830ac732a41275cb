// Gives each destination row its entries, in order:
//
//     dst[s, :] (op)= weight[e] * src[index[e], :] for e in segment s
//                                                      e.g. 65536 bags of a (4194304, 128) table
//
// A team of threads takes a span of a short segment's row. Each thread resolves one entry and hands
// it to the others, and then all load their pieces of those rows. A long segment gets a block for
// each piece: one warp applies the entries, while the others load those of the next step. If the
// order cannot show, those threads reduce what they load, and there is only one step. That has a
// kernel of its own, since its registers would slow all other calls.
#include "kernels/cuda/fused/segments.cuh"

namespace
{

// Loads A::BATCH rows together, and applies those that have a bit in `takes`. field_of(array, b)
// gives a field of the b-th.
template <class A, bool ARG, int U, class FieldOf>
NDMI_DEVICE_INLINE void apply_batch(Total<A, ARG> &total, const Resolved<A, U> &resolved,
                                    uint32_t takes, const char *src, int64_t column,
                                    FieldOf field_of)
{
    const ndmi_fused_params &params = total.params;
    typename A::Loaded in[A::BATCH];
    typename A::Weight weight[A::BATCH];
    int64_t entry[A::BATCH];
#pragma unroll
    for (int b = 0; b < A::BATCH; b++)
        in[b] = A::load(params, or_nothing(takes >> b & 1, src + field_of(resolved.src, b)));
#pragma unroll
    for (int b = 0; b < A::BATCH; b++) {
        weight[b] = field_of(resolved.weight, b);
        entry[b] = ARG ? field_of(resolved.entry, b) : 0;
    }
    A::with_operation(params.op, [&](auto combine) {
#pragma unroll
        for (int b = 0; b < A::BATCH; b++) {
            typename A::Sum term[A::N];
            if (takes >> b & 1) {
                A::make_terms(params, in[b], weight[b], column, term);
                total.apply(term, entry[b], combine);
            }
        }
    });
}

// For all threads of a warp. Each thread of a team has resolved one entry, and hands it to the
// others. While a batch loads, the team asks the cache for the next: each thread for one of its
// rows.
template <class A, bool ARG>
NDMI_DEVICE_INLINE void apply_as_team(Total<A, ARG> &total, const Resolved<A, 1> &mine,
                                      const Site &site, bool owns)
{
    const ndmi_fused_params &params = total.params;
    int team = 1 << params.team_shift, member = threadIdx.x & (team - 1);
    const char *src = params.src + site.offset(params, NDMI_SRC);
    uint32_t takes =
        __ballot_sync(ALL_LANES, mine.src[0] != NO_SOURCE) >> (threadIdx.x % WARP - member);
    takes = owns ? takes & (ALL_LANES >> (WARP - team)) : 0;
#pragma unroll 1
    for (int done = 0; __any_sync(ALL_LANES, takes); done += A::BATCH, takes >>= A::BATCH) {
        if (A::N > 1) {
            int ahead = A::BATCH + member % A::BATCH;
            int64_t row = __shfl_sync(ALL_LANES, mine.src[0], done + ahead, team);
            if (takes >> ahead & 1)
                prefetch_to_cache(src + row);
        }
        apply_batch(total, mine, takes, src, site.column, [=](const auto &field, int b) {
            return __shfl_sync(ALL_LANES, field[0], done + b, team);
        });
    }
}

// For a thread with no team, such as that of a row of few pieces. It takes every step-th entry.
template <class A, bool ARG>
NDMI_DEVICE_INLINE void apply_alone(Total<A, ARG> &total, const Move &move, const Segment &segment,
                                    const Site &site, int first = 0, int step = 1)
{
    const char *src = move.params.src + site.offset(move.params, NDMI_SRC);
#pragma unroll 1
    for (int64_t done = first; done < segment.length; done += A::BATCH * step) {
        auto mine = move.resolve<A, A::BATCH>(segment, done, step, site.line);
        uint32_t takes = 0;
#pragma unroll
        for (int b = 0; b < A::BATCH; b++)
            takes |= uint32_t{mine.src[b] != NO_SOURCE} << b;
        apply_batch(total, mine, takes, src, site.column,
                    [](const auto &field, int b) { return field[b]; });
    }
}

// For all threads of a warp. A team takes every params.spans-th span of a line. If one round covers
// the segment, it is resolved once for them all.
template <class A, bool ARG>
NDMI_DEVICE_INLINE void move_spans(const Move &move, const Segment &segment, int64_t line,
                                   int64_t span)
{
    const ndmi_fused_params &params = move.params;
    int shift = params.team_shift, team = 1 << shift, member = threadIdx.x & (team - 1);
    Resolved<A, 1> mine;
    bool is_resolved = false;
#pragma unroll 1
    for (int64_t piece = (span << shift) + member; __any_sync(ALL_LANES, piece < params.pieces);
         piece += params.spans << shift) {
        Site site = {segment.key, line, piece * A::N};
        bool owns = segment.exists && piece < params.pieces;
        Total<A, ARG> total(params, owns && segment.length ? site.dst(params) : nullptr);
#pragma unroll 1
        for (int64_t round = 0; __any_sync(ALL_LANES, round < segment.length); round += team) {
            if (!is_resolved || round > 0)
                mine = move.resolve<A, 1>(segment, round + member, 0, line);
            is_resolved = round == 0;
            apply_as_team(total, mine, site, owns);
        }
        if (owns)
            total.store(site, move.counted);
    }
}

template <class A, bool ARG> NDMI_DEVICE_INLINE void move_short_segments(const Move &move)
{
    const ndmi_fused_params &params = move.params;
    int shift = params.team_shift;
    int64_t spans = move.short_count() * params.row_spans;
    int64_t thread = int64_t{blockIdx.x - params.long_blocks} * THREADS + threadIdx.x;
    for (; (thread & -WARP) >> shift < spans;
         thread += int64_t{gridDim.x - params.long_blocks} * THREADS) {
        int64_t span = thread >> shift, number = span;
        if (params.row_spans > 1)
            number = divide(span, params.row_spans, params.row_spans_magic);
        Segment segment = span < spans ? move.short_segment(number) : Segment{};
        span -= number * params.row_spans;
        int64_t line =
            params.row_spans > params.spans ? divide(span, params.spans, params.spans_magic) : 0;
        span -= line * params.spans;
        if (A::N > 1 || ARG || shift > 0) {
            move_spans<A, ARG>(move, segment, line, span);
        } else if (segment.exists) {
            Site site = {segment.key, line, span};
            Total<A, ARG> total(params, segment.length ? site.dst(params) : nullptr);
            apply_alone(total, move, segment, site);
            total.store(site, move.counted);
        }
    }
}

// The terms of one step of a long segment, in groups of a warp's. Rows are padded so that the
// owners read different banks.
template <class A, bool ARG> struct Step {
    using Sum = typename A::Sum;
    static constexpr int LOADERS = THREADS - WARP;
    static constexpr int EACH = ARG || A::N * sizeof(Sum) > 16 ? 1 : 2, LENGTH = EACH * LOADERS;
    alignas(16) Sum term[A::N][LENGTH + 16 / sizeof(Sum)];
    int64_t entry[ARG ? LENGTH : 1];
    uint32_t takes[LENGTH / WARP];

    NDMI_DEVICE_INLINE void load(const Move &move, const Segment &segment, int64_t first,
                                 const Site &site)
    {
        const ndmi_fused_params &params = move.params;
        int loader = threadIdx.x - WARP;
        auto mine = move.resolve<A, EACH>(segment, first + loader, LOADERS, site.line);
        const char *src = params.src + site.offset(params, NDMI_SRC);
        typename A::Loaded in[EACH];
        map(mine.src, in,
            [&](int64_t row) { return A::load(params, or_nothing(row != NO_SOURCE, src + row)); });
#pragma unroll
        for (int u = 0; u < EACH; u++) {
            int at = loader + u * LOADERS;
            uint32_t taken = __ballot_sync(ALL_LANES, mine.src[u] != NO_SOURCE);
            if (at % WARP == 0)
                takes[at / WARP] = taken;
            if (mine.src[u] == NO_SOURCE)
                continue;
            Sum own[A::N];
            A::make_terms(params, in[u], mine.weight[u], site.column, own);
#pragma unroll
            for (int k = 0; k < A::N; k++)
                term[k][at] = own[k];
            if (ARG)
                entry[at] = mine.entry[u];
        }
    }

    // Each loader's term is its total of a part of the whole segment.
    NDMI_DEVICE_INLINE void load_totals(const Move &move, const Segment &segment, const Site &site)
    {
        int loader = threadIdx.x - WARP;
        Total<A, ARG> mine(move.params, nullptr);
        apply_alone(mine, move, segment, site, loader, LOADERS);
        uint32_t taken = __ballot_sync(ALL_LANES, mine.taken > 0);
        for (int at = loader; at < LENGTH && loader % WARP == 0; at += LOADERS)
            takes[at / WARP] = at == loader ? taken : 0;
#pragma unroll
        for (int k = 0; k < A::N; k++)
            term[k][loader] = mine.sum[k];
    }

    // For the owner of the piece's element threadIdx.x. Its chain of updates sets the pace, so a
    // full group has nothing else in it.
    NDMI_DEVICE_INLINE void apply(Total<typename A::One, ARG> &total) const
    {
        A::with_operation(total.params.op, [&](auto combine) {
            auto apply_one = [&](int at) {
                Sum one[1] = {term[threadIdx.x][at]};
                total.apply(one, entry[ARG ? at : 0], combine);
            };
#pragma unroll 1
            for (int first = 0; first < LENGTH; first += WARP) {
                uint32_t left = takes[first / WARP];
                if (A::BATCH > 1 && left == ALL_LANES) {
#pragma unroll
                    for (int k = 0; k < WARP; k++)
                        apply_one(first + k);
                } else {
#pragma unroll 1
                    for (; left; left &= left - 1)
                        apply_one(first + __ffs(left) - 1);
                }
            }
        });
    }
};

// With ANY_ORDER, a segment is one step.
template <class A, bool ARG, bool ANY_ORDER>
NDMI_DEVICE_INLINE void move_long_segments(const Move &move)
{
    __shared__ Step<A, ARG> steps[2];
    const ndmi_fused_params &params = move.params;
    constexpr int LENGTH = Step<A, ARG>::LENGTH;
    int64_t row_pieces = params.row_spans / params.spans * params.pieces,
            count = move.long_count() * row_pieces;
    for (int64_t item = blockIdx.x; item < count; item += params.long_blocks) {
        Segment segment = move.long_segment(item / row_pieces);
        Site site = {segment.key, item % row_pieces / params.pieces, item % params.pieces * A::N};
        if (ANY_ORDER && threadIdx.x >= WARP)
            steps[0].load_totals(move, segment, site);
        Site own = {site.key, site.line, site.column + threadIdx.x};
        bool owns = threadIdx.x < A::N;
        Total<typename A::One, ARG> total(params, owns ? own.dst(params) : nullptr);
        int turn = 0;
        for (int64_t done = 0; done < (ANY_ORDER ? 1 : segment.length) + LENGTH;
             done += LENGTH, turn ^= 1) {
            if (!ANY_ORDER && threadIdx.x >= WARP)
                steps[turn].load(move, segment, done, site);
            else if (owns && done > 0)
                steps[turn ^ 1].apply(total);
            __syncthreads();
        }
        if (owns)
            total.store(own, move.counted);
    }
}

template <class A, bool ARG>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, ARG ? 2 : 4)
    segments_kernel(const __grid_constant__ ndmi_fused_params params)
{
    const ndmi_fusion &fusion = params.fusion;
    int64_t counted = ndmi_counted_entries(&fusion), key[1];
    Verdict verdict = judge(params, counted, key);
    if (verdict.stops(fusion))
        return;
    Move move = {params, fusion, counted, params.all_empty || verdict.offsets};
    if (params.is_small && move.by_keys())
        few.sort(static_cast<int>(fusion.entries), key[0]);
    if (blockIdx.x >= params.long_blocks)
        move_short_segments<A, ARG>(move);
    else if (!params.spreads_long_segments)
        move_long_segments<A, ARG, false>(move);
}

template <class A>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 2)
    spread_kernel(const __grid_constant__ ndmi_fused_params params)
{
    int64_t counted = ndmi_counted_entries(&params.fusion), key[1];
    Verdict verdict = judge(params, counted, key);
    if (!verdict.stops(params.fusion))
        move_long_segments<A, false, true>({params, params.fusion, counted, verdict.offsets});
}

template <class A> auto kernel_for(const ndmi_launch *launch)
{
    if (launch->kernel == NDMI_CUDA_MOVE_SPREAD)
        return spread_kernel<A>;
    if constexpr (!std::is_same_v<A, AnyArithmetic>) {
        if (!params_of<ndmi_fused_params>(launch).fusion.arg)
            return segments_kernel<A, false>;
    }
    return segments_kernel<A, true>;
}

} // namespace

cudaError_t ndmi_launch_move_segments(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_fused_params>(launch);
    int width = ndmi_width(params.op.cast.from);
    auto kernel = params.piece_bytes == 0
                      ? kernel_for<AnyArithmetic>(launch)
                      : with_typed_arithmetic(width, params.piece_bytes, [=](auto a) {
                            return kernel_for<decltype(a)>(launch);
                        });
    return start(kernel, params, launch, stream);
}
