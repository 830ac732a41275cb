// Gives each destination row its entries, in order:
//
//     dst[s, :] (op)= weight[e] * src[index[e], :] for e in segment s
//                                                      e.g. 65536 bags of a (4194304, 128) table
//
// A team of threads takes a span of a short segment's row. Each thread resolves one entry and hands
// it to the others, and then all load their pieces of those rows. A long segment gets a block for
// each piece: one warp applies the entries, while the others load those of the next step.
#include "kernels/cuda/fused/total.cuh"

namespace
{

constexpr unsigned ALL_LANES = ~0U;

struct Segment {
    int64_t key = 0, first = 0, length = 0;
    bool exists = false;
};

// A small move's entries, sorted by key. Segment e is that of entry e if it is the first with its
// key.
struct SortedFew {
    int64_t key[NDMI_FEW_ENTRIES];
    uint16_t first[NDMI_FEW_ENTRIES], length[NDMI_FEW_ENTRIES];
    uint8_t entry[NDMI_FEW_ENTRIES];

    NDMI_DEVICE_INLINE void sort(int count, int64_t own)
    {
        int mine = threadIdx.x, place = 0, equal = 0;
        bool is_first = own >= 0;
        key[mine] = own;
        __syncthreads();
        for (int other = 0; other < count && mine < count; other++) {
            bool precedes = key[other] == own && other < mine;
            place += key[other] < own || precedes;
            equal += key[other] == own;
            is_first &= !precedes;
        }
        if (mine < count)
            entry[place] = static_cast<uint8_t>(mine);
        first[mine] = static_cast<uint16_t>(place);
        length[mine] = static_cast<uint16_t>(is_first ? equal : 0);
        __syncthreads();
    }
};

__shared__ SortedFew few;

NDMI_DEVICE_INLINE int64_t list_at(const ndmi_entry_list &list, const void *array, int64_t place)
{
    return list.key_bytes == 4 ? static_cast<const uint32_t *>(array)[place]
                               : static_cast<const int64_t *>(array)[place];
}

// An entry, as the threads that apply it need it.
template <class A> struct Resolved {
    int64_t src, entry;
    typename A::Weight weight;
};

struct Move {
    const ndmi_fused_params &params;
    const ndmi_fusion &fusion;
    int64_t counted;
    bool all_empty;

    NDMI_DEVICE_INLINE bool by_keys() const
    {
        return fusion.grouping == NDMI_BY_KEYS && !all_empty;
    }

    NDMI_DEVICE_INLINE Segment of_row(int64_t row) const
    {
        if (all_empty)
            return {row, 0, 0, true};
        if (fusion.grouping == NDMI_BY_BAGS)
            return {row, row * fusion.bag, fusion.bag, true};
        int64_t first = offset_at(fusion, row);
        return {row, first, offset_at(fusion, row + 1) - first, true};
    }

    NDMI_DEVICE_INLINE Segment of_list(ndmi_segment listed) const
    {
        const ndmi_entry_list &list = params.segments.list;
        return {list_at(list, list.keys, listed.start), listed.start, listed.length,
                listed.length > 0};
    }

    NDMI_DEVICE_INLINE int64_t short_count() const
    {
        return !by_keys()        ? fusion.rows
               : params.is_small ? fusion.entries
                                 : params.counters[NDMI_SHORT_COUNT];
    }

    NDMI_DEVICE_INLINE Segment short_segment(int64_t number) const
    {
        if (by_keys() && params.is_small)
            return {few.key[number], few.first[number], few.length[number], few.length[number] > 0};
        if (by_keys())
            return of_list(params.segments.short_segments[number]);
        Segment segment = of_row(number);
        return params.long_blocks && segment.length >= params.segments.min_long ? Segment{}
                                                                                : segment;
    }

    // Bags are all long, or none is.
    NDMI_DEVICE_INLINE int64_t long_count() const
    {
        return all_empty                         ? 0
               : fusion.grouping == NDMI_BY_BAGS ? fusion.rows
                                                 : params.counters[NDMI_LONG_COUNT];
    }

    NDMI_DEVICE_INLINE Segment long_segment(int64_t number) const
    {
        if (by_keys())
            return of_list(params.segments.long_segments[number]);
        return of_row(fusion.grouping == NDMI_BY_BAGS ? number : params.long_rows[number]);
    }

    // The k-th entry of a segment, for one line of the row.
    template <class A>
    NDMI_DEVICE_INLINE Resolved<A> resolve(const Segment &segment, int64_t k, int64_t line) const
    {
        Resolved<A> resolved = {NO_SOURCE};
        if (k >= segment.length)
            return resolved;
        int64_t place = segment.first + k, src[1];
        Entries<1> entries(fusion);
        if (fusion.order.data) {
            entries.set_from_order(0, place, true, counted);
        } else {
            int64_t entry = fusion.grouping == NDMI_BY_BAGS
                                ? map_number(fusion, fusion.entry_of_place, place)
                            : fusion.grouping == NDMI_BY_OFFSETS ? place
                            : params.is_small
                                ? few.entry[place]
                                : list_at(params.segments.list, params.segments.list.values, place);
            entries.set(0, entry, entry < counted);
        }
        resolved.entry = entries.entry[0];
        if (fusion.weight)
            resolved.weight =
                A::find_weight(params, map_number(fusion, fusion.weights, resolved.entry) +
                                           Site{0, line, 0}.offset(params, NDMI_WEIGHT));
        entries.find_sources(src);
        resolved.src = src[0];
        return resolved;
    }
};

// Applies the entries that a team's threads hold, up to `count` of them. All threads of a warp call
// this.
template <class A, bool ARG>
NDMI_DEVICE_INLINE void apply_team(Total<A, ARG> &total, const Resolved<A> &mine, int count,
                                   const char *src, int64_t column)
{
    const ndmi_fused_params &params = total.params;
    int team = 1 << params.team_shift;
#pragma unroll 1
    for (int done = 0; __any_sync(ALL_LANES, done < count); done += A::BATCH) {
        typename A::Loaded in[A::BATCH];
        bool takes[A::BATCH];
#pragma unroll
        for (int b = 0; b < A::BATCH; b++) {
            int64_t row = __shfl_sync(ALL_LANES, mine.src, done + b, team);
            takes[b] = done + b < count && row != NO_SOURCE;
            in[b] = takes[b] ? A::load(params, src + row) : typename A::Loaded{};
        }
        A::with_operation(params.op, [&](auto combine) {
#pragma unroll
            for (int b = 0; b < A::BATCH; b++) {
                typename A::Sum term[A::N];
                typename A::Weight weight = __shfl_sync(ALL_LANES, mine.weight, done + b, team);
                int64_t entry = ARG ? __shfl_sync(ALL_LANES, mine.entry, done + b, team) : 0;
                if (takes[b]) {
                    A::make_terms(params, in[b], weight, column, term);
                    total.apply(term, entry, combine);
                }
            }
        });
    }
}

template <class A, bool ARG> NDMI_DEVICE_INLINE void move_short_segments(const Move &move)
{
    const ndmi_fused_params &params = move.params;
    int shift = params.team_shift, team = 1 << shift, member = threadIdx.x & (team - 1);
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
        int64_t piece = ((span - line * params.spans) << shift) + member;
        Site site = {segment.key, line, piece * A::N};
        bool owns = segment.exists && piece < params.pieces;
        Total<A, ARG> total(params, owns && segment.length ? site.dst(params) : nullptr);
        const char *src = params.src + site.offset(params, NDMI_SRC);
#pragma unroll 1
        for (int64_t done = 0; __any_sync(ALL_LANES, done < segment.length); done += team) {
            int count = owns ? static_cast<int>(min(segment.length - done, int64_t{team})) : 0;
            apply_team(total, move.resolve<A>(segment, done + member, line), count, src,
                       site.column);
        }
        if (owns)
            total.store(site, move.counted);
    }
}

// The terms of one step of a long segment. Rows are padded so that the owners read different banks.
template <class A, bool ARG> struct Step {
    static constexpr int LENGTH = THREADS - WARP;
    typename A::Sum term[A::N][LENGTH + 1];
    int64_t entry[ARG ? LENGTH : 1];
    bool takes[LENGTH];

    NDMI_DEVICE_INLINE void load(const Move &move, const Resolved<A> &mine, const Site &site)
    {
        int at = threadIdx.x - WARP;
        if (!(takes[at] = mine.src != NO_SOURCE))
            return;
        typename A::Sum own[A::N];
        A::make_terms(
            move.params,
            A::load(move.params, move.params.src + mine.src + site.offset(move.params, NDMI_SRC)),
            mine.weight, site.column, own);
#pragma unroll
        for (int k = 0; k < A::N; k++)
            term[k][at] = own[k];
        if (ARG)
            entry[at] = mine.entry;
    }

    // For the owner of the piece's element threadIdx.x.
    NDMI_DEVICE_INLINE void apply(Total<typename A::One, ARG> &total) const
    {
        A::with_operation(total.params.op, [&](auto combine) {
#pragma unroll(A::BATCH > 1 ? 16 : 1)
            for (int at = 0; at < LENGTH; at++) {
                typename A::Sum one[1] = {term[threadIdx.x][at]};
                if (takes[at])
                    total.apply(one, entry[ARG ? at : 0], combine);
            }
        });
    }
};

template <class A, bool ARG> NDMI_DEVICE_INLINE void move_long_segments(const Move &move)
{
    const ndmi_fused_params &params = move.params;
    constexpr int LENGTH = Step<A, ARG>::LENGTH;
    __shared__ Step<A, ARG> steps[2];
    int64_t row_pieces = params.row_spans / params.spans * params.pieces,
            count = move.long_count() * row_pieces;
    for (int64_t item = blockIdx.x; item < count; item += params.long_blocks) {
        Segment segment = move.long_segment(item / row_pieces);
        Site site = {segment.key, item % row_pieces / params.pieces, item % params.pieces * A::N};
        Site own = {site.key, site.line, site.column + threadIdx.x};
        bool owns = threadIdx.x < A::N;
        Total<typename A::One, ARG> total(params, owns ? own.dst(params) : nullptr);
        int turn = 0;
        for (int64_t done = 0; done < segment.length + LENGTH; done += LENGTH, turn ^= 1) {
            if (threadIdx.x >= WARP)
                steps[turn].load(
                    move, move.resolve<A>(segment, done + threadIdx.x - WARP, site.line), site);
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
    if (blockIdx.x < params.long_blocks)
        move_long_segments<A, ARG>(move);
    else
        move_short_segments<A, ARG>(move);
}

template <class A> auto kernel_for(const ndmi_fused_params &params)
{
    return params.fusion.arg ? segments_kernel<A, true> : segments_kernel<A, false>;
}

template <int W> auto kernel_for_width(const ndmi_fused_params &params)
{
    return params.piece_bytes == 16 ? kernel_for<TypedArithmetic<W, 16 / W>>(params)
                                    : kernel_for<TypedArithmetic<W, 1>>(params);
}

} // namespace

cudaError_t ndmi_launch_move_segments(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_fused_params>(launch);
    int width = ndmi_width(params.op.cast.from);
    auto kernel = params.piece_bytes == 0 ? segments_kernel<AnyArithmetic, true>
                  : width == 2            ? kernel_for_width<2>(params)
                  : width == 4            ? kernel_for_width<4>(params)
                                          : kernel_for_width<8>(params);
    return start(kernel, params, launch, stream);
}
