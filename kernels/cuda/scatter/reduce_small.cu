// A whole reduction of few entries in one launch, without scratch:
//
//     dst[index[e], :] op= cast(src[e, :])          e.g. 64 rows into (65536, 1024)
//
// Every block resolves all entries, so it knows of any bad one, and of those that name the same
// row. Each warp then takes a part of one entry's row.
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/cast_reducer.cuh"

namespace
{

static_assert(NDMI_FEW_ENTRIES == THREADS, "one thread for each entry");
constexpr int WARPS = THREADS / WARP;
constexpr int64_t NOWHERE = INT64_MIN;

struct SmallParams {
    using Entries = SmallCalculator<ndmi_index_calculator, 3>;
    using Row = SmallCalculator<ndmi_copy_calculator, 3>;
    ndmi_index_operands operands;
    ndmi_reduction op;
    Entries entries;
    Row row;
};

struct Entries {
    int64_t dst[NDMI_FEW_ENTRIES], src[NDMI_FEW_ENTRIES];
    uint8_t meeting[WARPS][NDMI_FEW_ENTRIES]; // each warp's list of the entries with its key
};

// Returns whether an index is bad.
template <class Params> NDMI_DEVICE_INLINE bool list_entries(const Params &params, Entries &entries)
{
    const ndmi_index_operands &operands = params.operands;
    Items<1, 3> item(params.entries, threadIdx.x);
    uint64_t value[1];
    load_indices(operands.index, value, [&](int) { return item.offset[0][NDMI_INDEX]; });
    int64_t coordinate = item.exists(0) ? resolve(operands.index.rule, value[0]) : NDMI_SKIPPED;
    if (coordinate == NDMI_BAD && blockIdx.x == 0)
        report_bad_items(operands.index, params.entries, threadIdx.x, 1);
    entries.dst[threadIdx.x] =
        coordinate < 0 ? NOWHERE : item.offset[0][NDMI_DST] + coordinate * operands.table_stride;
    entries.src[threadIdx.x] = item.offset[0][NDMI_SRC];
    return __syncthreads_or(coordinate == NDMI_BAD);
}

// Lists the entries with a key in order, and returns how many there are.
NDMI_DEVICE_INLINE int find_meeting(const Entries &entries, int64_t key, uint8_t *meeting)
{
    int lane = threadIdx.x % WARP, count = 0;
#pragma unroll
    for (int entry = lane; entry < lane + NDMI_FEW_ENTRIES; entry += WARP) {
        bool meets = entries.dst[entry] == key;
        uint32_t mask = __ballot_sync(~0U, meets);
        if (meets)
            meeting[count + __popc(mask & ((1U << lane) - 1))] = static_cast<uint8_t>(entry);
        count += __popc(mask);
    }
    __syncwarp();
    return count;
}

// What the owner of an element does with its `count` updates; update(k) is an address.
template <class R, class Update>
NDMI_DEVICE_INLINE void reduce(const ndmi_reduction &op, char *dst, int count, Update update)
{
    constexpr int BATCH = R::width < 16 ? 8 : 1;
    typename R::Sum sum = load_sum<R>(op, dst);
    for (int done = 0; done < count; done += BATCH) {
        typename R::Update in[BATCH] = {};
        auto places = [&](auto function) {
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                if (done + k < count)
                    function(k, update(done + k));
        };
        R::load_updates(op, places, in);
        R::make_terms(op, in);
        R::with_operation(op, [&](auto combine) {
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                if (done + k < count)
                    sum = combine(sum, in[k]);
        });
    }
    store_sum<R>(op, dst, sum);
}

template <class Params> NDMI_DEVICE_INLINE uint32_t warps_for_a_row(const Params &params)
{
    return static_cast<uint32_t>(params.row.count + WARP - 1) / WARP;
}

template <class R, class Params>
__global__ void __launch_bounds__(THREADS) small_kernel(const __grid_constant__ Params params)
{
    __shared__ Entries entries;
    uint32_t warp = blockIdx.x * WARPS + threadIdx.x / WARP, entry = warp / warps_for_a_row(params);
    Items<1, 2> element(params.row,
                        (warp - entry * warps_for_a_row(params)) * WARP + threadIdx.x % WARP);
    await_earlier_work();
    if (list_entries(params, entries) || entry >= params.entries.count ||
        entries.dst[entry] == NOWHERE)
        return;
    uint8_t *meeting = entries.meeting[threadIdx.x / WARP];
    int count = find_meeting(entries, entries.dst[entry], meeting);
    const char *src = params.operands.src + element.offset[0][NDMI_SRC];
    if (meeting[0] == entry && element.exists(0))
        reduce<R>(params.op, params.operands.dst + entries.dst[entry] + element.offset[0][NDMI_DST],
                  count, [&](int k) { return src + entries.src[meeting[k]]; });
}

} // namespace

cudaError_t ndmi_launch_reduce_small(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_reduce_small_params>(launch);
    if (!SmallParams::Entries::holds(params.entries) || !SmallParams::Row::holds(params.row) ||
        params.op.kind == NDMI_REDUCER_ANY)
        return start(small_kernel<AnyReducer, ndmi_reduce_small_params>, params, launch, stream);
    SmallParams small = {params.operands, params.op, SmallParams::Entries::of(params.entries),
                         SmallParams::Row::of(params.row)};
    return with_reducer(params.op, [&](auto reducer) {
        return start(small_kernel<decltype(reducer), SmallParams>, small, launch, stream);
    });
}
