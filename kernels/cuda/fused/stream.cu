// Reduces rows that are given by offsets, with nothing to resolve but an order:
//
//     dst[s, :] op= src[order[j], :] for j in offsets[s] .. offsets[s + 1]
//                                                      e.g. 65536 rows of 3 into (2048, 3)
//
// Neighbouring rows own neighbouring places. So a block loads the pieces of all of those at once,
// whoever owns them, and each owner then takes its own from shared memory. That makes three trips
// to memory, however the lengths vary. It needs the check's verdict only after those.
//
// Blocks start with equal numbers of rows. If the check finds too many places among some
// neighbours, they all share the rows out again, by their places as well.
#include "kernels/cuda/fused/total.cuh"

namespace
{

using Params = ndmi_fused_params;
constexpr int BAD_ORDER = 1, BAD_OFFSETS = 2, CROWDED = 4;

template <int U, class Place>
NDMI_DEVICE_INLINE void load_positions(const ndmi_fusion &fusion, const ndmi_vector &vector,
                                       uint64_t (&position)[U], Place place)
{
    load_integers(vector.data, vector.dtype, position,
                  [&](int u) { return place(u) * vector.step; });
    map(position, position, [&](uint64_t value) { return value - fusion.base; });
}

static __device__ __noinline__ void report(const Params &params, int64_t rank)
{
    report_fault(params.log, rank, fault_of_rank(params.fusion, rank));
}

// For all threads of a block, which is one of `blocks` that share the work. Gives its verdict.
template <int U, bool SEEKS_CROWDS = false>
NDMI_DEVICE_INLINE int check(const Params &params, int block, int blocks, bool reports)
{
    const ndmi_fusion &fusion = params.fusion;
    int64_t entries = fusion.entries, places = fusion.order.data ? entries : 0;
    int64_t bad_offset = INT64_MAX, bad_place = INT64_MAX;
    constexpr int N = 2 + SEEKS_CROWDS; // offsets for each row: its own, and some before it
    bool crowded = false;
    for (int64_t first = int64_t{block} * (U * THREADS) + threadIdx.x;
         first <= fusion.rows || first < places; first += int64_t{blocks} * (U * THREADS)) {
        uint64_t offset[N * U] = {}, entry[U] = {};
        if (first <= fusion.rows)
            load_positions(fusion, fusion.offsets, offset, [&](int u) {
                int back = u % N < 2 ? u % N : params.block_rows;
                return min(max(first + u / N * THREADS - back, int64_t{0}), fusion.rows);
            });
        if (first < places)
            load_positions(fusion, fusion.order, entry,
                           [&](int u) { return min(first + u * THREADS, places - 1); });
#pragma unroll
        for (int u = 0; u < U; u++) {
            int64_t k = first + u * THREADS;
            if (k <= fusion.rows && (offset[N * u] > entries || offset[N * u] < offset[N * u + 1]))
                bad_offset = min(bad_offset, k);
            if constexpr (SEEKS_CROWDS)
                crowded |= offset[N * u] - offset[N * u + 2] > params.crowded_places;
            if (k < places && entry[u] >= entries && k >= offset_at(fusion, 0) &&
                k < offset_at(fusion, fusion.rows))
                bad_place = min(bad_place, k);
        }
    }
    bool bad = min(bad_offset, bad_place) < INT64_MAX;
    if (!__syncthreads_or(bad || crowded))
        return 0;
    if (reports && bad)
        report(params, bad_offset < INT64_MAX ? bad_offset : rank_of_place(fusion, bad_place));
    return __syncthreads_or(bad_offset < INT64_MAX) ? BAD_OFFSETS
           : __syncthreads_or(bad)                  ? BAD_ORDER
                                                    : CROWDED;
}

// For all threads. The first row of a part, where all rows together weigh as much as all places.
NDMI_DEVICE_INLINE int first_balanced_row(const Params &params, int part)
{
    const ndmi_fusion &fusion = params.fusion;
    int64_t weight_before = 2 * fusion.entries * part * params.block_rows;
    int low = 0, high = static_cast<int>(fusion.rows);
    while (low < high) {
        int step = (high - low + THREADS - 1) / THREADS, row = low + threadIdx.x * step;
        int lighter = __syncthreads_count(row < high && offset_at(fusion, row) * fusion.rows +
                                                                row * fusion.entries <
                                                            weight_before);
        high = min(high, low + lighter * step);
        low += max((lighter - 1) * step + 1, 0);
    }
    return low;
}

template <int U>
__global__ void __launch_bounds__(THREADS) check_kernel(const __grid_constant__ Params params)
{
    admit_later_work();
    leave_verdict(params.verdicts, check<U, true>(params, blockIdx.x, gridDim.x, true));
}

// The block's rows that have something to store. Their places are held within the entries, since
// the offsets may yet turn out bad.
struct Rows {
    int first[THREADS], end[THREADS];
    uint8_t row[THREADS];
    int in_warp[THREADS / WARP];

    // For all threads, each with the ends of its row. Returns how many there are.
    NDMI_DEVICE_INLINE int list(bool wanted, int own_first, int own_end)
    {
        uint32_t mask = __ballot_sync(ALL_LANES, wanted), lane = threadIdx.x % WARP;
        if (lane == 0)
            in_warp[threadIdx.x / WARP] = __popc(mask);
        __syncthreads();
        int place = __popc(mask & ((1U << lane) - 1)), count = 0;
#pragma unroll
        for (int warp = 0; warp < THREADS / WARP; warp++) {
            place += warp < threadIdx.x / WARP ? in_warp[warp] : 0;
            count += in_warp[warp];
        }
        if (wanted) {
            first[place] = own_first;
            end[place] = own_end;
            row[place] = static_cast<uint8_t>(threadIdx.x);
        }
        __syncthreads();
        return count;
    }
};

// The pieces of some places, place by place.
template <class A> struct Stage {
    using Loaded = typename A::Loaded;
    static constexpr int UNROLL = NDMI_STREAM_UNROLL(Loaded::bytes);
    alignas(16) Loaded piece[UNROLL * THREADS];
    bool takes_part[UNROLL * THREADS];

    // For all threads. Returns whether all places take part. The time of a few is that of their
    // instructions.
    NDMI_DEVICE_INLINE bool load(const Params &params, int first, int end, int64_t first_piece)
    {
        int items = (end - first) * extent_of(params.strip);
        return items <= THREADS       ? load<1>(params, first, end, first_piece)
               : items <= 2 * THREADS ? load<2>(params, first, end, first_piece)
                                      : load<UNROLL>(params, first, end, first_piece);
    }

    template <int U>
    NDMI_DEVICE_INLINE bool load(const Params &params, int first, int end, int64_t first_piece)
    {
        const ndmi_fusion &fusion = params.fusion;
        auto item = [](int u) { return static_cast<int>(threadIdx.x) + u * THREADS; };
        auto place = [&](int u) { return first + divide(item(u), params.strip); };
        uint64_t entry[U];
#pragma unroll
        for (int u = 0; u < U; u++)
            entry[u] = min(place(u), end - 1);
        if (fusion.order.data)
            load_positions(fusion, fusion.order, entry, [&](int u) { return entry[u]; });
        Loaded in[U];
        bool all_take_part = true;
#pragma unroll
        for (int u = 0; u < U; u++) {
            int64_t number = first_piece + item(u) - (place(u) - first) * extent_of(params.strip);
            bool is_entry = entry[u] < static_cast<uint64_t>(fusion.entries);
            const char *src = params.src + static_cast<int64_t>(entry[u]) * fusion.src.stride +
                              number * A::N * params.line.stride[NDMI_SRC];
            in[u] = A::load(params,
                            or_nothing(is_entry && place(u) < end && number < params.pieces, src));
            takes_part[item(u)] = is_entry;
            all_take_part &= is_entry;
        }
#pragma unroll
        for (int u = 0; u < U; u++)
            in[u].store(reinterpret_cast<char *>(&piece[item(u)]));
        return __syncthreads_and(all_take_part);
    }

    // Applies `count` pieces, `step` apart.
    NDMI_DEVICE_INLINE void apply(Total<A, false> &total, int first, int count, int step,
                                  bool all_take_part) const
    {
        A::with_operation(total.params.op, [&](auto combine) {
            auto apply_one = [&](int at) {
                typename A::Sum term[A::N];
                A::unpack(total.params, Loaded::load(reinterpret_cast<const char *>(&piece[at])),
                          term);
                total.apply(term, 0, combine);
            };
#pragma unroll(A::N > 1 ? 4 : 8)
            for (int k = 0; k < (all_take_part ? count : 0); k++)
                apply_one(first + k * step);
#pragma unroll 1
            for (int k = 0; k < count && !all_take_part; k++)
                if (takes_part[first + k * step])
                    apply_one(first + k * step);
        });
    }
};

NDMI_DEVICE_INLINE int own_part(const Params &params)
{
    return divide(static_cast<int>(blockIdx.x), params.strips);
}

// Reduces a strip of up to THREADS rows, unless the verdict turns out to be CROWDED alone. A
// verdict is negative until it is known.
template <class A, bool CHECKS>
NDMI_DEVICE_INLINE void reduce_rows(const Params &params, int first_row, int end_row, int &verdict)
{
    __shared__ Rows rows;
    __shared__ Stage<A> stage;
    const ndmi_fusion &fusion = params.fusion;
    int64_t first_piece =
        int64_t{blockIdx.x - own_part(params) * params.strips.value} * extent_of(params.strip);
    bool has_row = first_row + threadIdx.x < end_row;
    uint64_t ends[2];
    load_positions(fusion, fusion.offsets, ends,
                   [&](int u) { return has_row ? first_row + threadIdx.x + u : 0; });
    if constexpr (CHECKS) {
        verdict = max(fusion.rows + 1, fusion.entries) <= THREADS
                      ? check<1>(params, 0, 1, blockIdx.x == 0)
                      : check<NDMI_FUSED_UNROLL>(params, 0, 1, blockIdx.x == 0);
        if (verdict > 0 && blockIdx.x == 0 && threadIdx.x == 0)
            seal_open_report(params.log);
    }
    auto judge = [&] {
        return verdict =
                   !CHECKS && verdict < 0 ? await_verdict(params.verdicts, params.log) : verdict;
    };
    map(ends, ends, [&](uint64_t end) { return min(end, static_cast<uint64_t>(fusion.entries)); });
    int listed = rows.list(has_row && (ends[0] < ends[1] || fusion.start == NDM_CLEAR),
                           static_cast<int>(ends[0]), static_cast<int>(ends[1]));

    int strip = extent_of(params.strip), team = divide(static_cast<int>(threadIdx.x), params.strip),
        member = threadIdx.x - team * strip;
    int teams = divide(THREADS, params.strip),
        places = divide(Stage<A>::UNROLL * THREADS, params.strip);
    for (int done = 0; done < listed; done += teams) {
        bool owns = team < teams && done + team < listed && first_piece + member < params.pieces;
        int mine = owns ? done + team : done, end = rows.end[min(done + teams, listed) - 1];
        Site site = {first_row + rows.row[mine], 0, (first_piece + member) * A::N};
        Total<A, false> total(params, owns ? site.dst(params) : nullptr);
        for (int first = rows.first[done]; first < end; first += places) {
            bool all_take_part = stage.load(params, first, min(first + places, end), first_piece);
            if (judge() & BAD_OFFSETS || verdict == CROWDED)
                break;
            int from = max(rows.first[mine], first), to = min(rows.end[mine], first + places);
            if (owns)
                stage.apply(total, (from - first) * strip + member, to - from, strip,
                            all_take_part);
            __syncthreads();
        }
        if (judge() == CROWDED || (verdict && !fusion.reads))
            return;
        if (owns)
            total.store(site, fusion.entries);
    }
    judge();
}

template <class A> NDMI_DEVICE_INLINE void reduce_balanced_rows(const Params &params)
{
    int end = first_balanced_row(params, own_part(params) + 1), verdict = 0;
#pragma unroll 1
    for (int row = first_balanced_row(params, own_part(params)); row < end; row += THREADS)
        reduce_rows<A, false>(params, row, end, verdict);
}

// With CHECKS, there are so few entries that each block checks them all.
template <class A, bool CHECKS>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, CHECKS ? 3 : 4)
    stream_kernel(const __grid_constant__ Params params)
{
    int first = own_part(params) * params.block_rows, verdict = -1;
    if (CHECKS)
        await_earlier_work();
    reduce_rows<A, CHECKS>(params, first,
                           min(first + params.block_rows, static_cast<int>(params.fusion.rows)),
                           verdict);
    if constexpr (!CHECKS) {
        if (verdict == CROWDED)
            reduce_balanced_rows<A>(params);
    }
}

} // namespace

cudaError_t ndmi_launch_stream_check(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(launch->unroll == 1 ? check_kernel<1> : check_kernel<NDMI_FUSED_UNROLL>,
                 params_of<Params>(launch), launch, stream);
}

cudaError_t ndmi_launch_move_stream(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    auto kernel =
        with_typed_arithmetic(params.op.widths[NDMI_SRC], params.piece_bytes, [&](auto a) {
            return params.verdicts ? stream_kernel<decltype(a), false>
                                   : stream_kernel<decltype(a), true>;
        });
    return start(kernel, params, launch, stream);
}
