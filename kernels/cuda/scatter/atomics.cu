// Reductions in any order and any layout, by atomics:
//
//     dst[index[e], :] op= src[e, :]          e.g. 16777216 i32 into (1048576,)
//
// The atomics on one element queue. So a block first gathers what it can in a small table, whose
// slots go to the elements that come first: mostly the hot ones.
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/totals.cuh"

namespace
{

constexpr int UNROLL = NDMI_ATOMIC_UNROLL, SLOTS = 1024;
using Tag = unsigned long long; // an element's address; 0 while the slot is free

template <class R> struct Cache {
    Tag tags[SLOTS];
    typename R::Sum totals[SLOTS];

    // Negative if another element has the slot. Neighbouring elements get neighbouring slots, so
    // that their atomics still travel together.
    NDMI_DEVICE_INLINE int slot_for(char *element, const char *table)
    {
        Tag tag = reinterpret_cast<Tag>(element);
        uint32_t number = static_cast<uint32_t>(element - table) / R::width;
        int slot = static_cast<int>((number + (number / SLOTS * 0x9E3779B1 >> 20)) % SLOTS);
        Tag holder = *static_cast<volatile Tag *>(&tags[slot]);
        if (holder == 0)
            holder = atomicCAS(&tags[slot], Tag{0}, tag);
        return holder == 0 || holder == tag ? slot : -1;
    }
};

template <class R>
NDMI_DEVICE_INLINE void send(const ndmi_atomic_params &params, char *element, typename R::Sum total)
{
    Totals<R> totals = {params.op, params.totals};
    __builtin_assume(__isGlobal(element));
    if (R::width == 4 && params.into_scratch)
        totals.gather(reinterpret_cast<typename R::Sum *>(element), total);
    else
        totals.apply_atomically(element, total);
}

template <class R, class Calculator>
NDMI_DEVICE_INLINE void take_items(const ndmi_atomic_params &params, const Calculator &calc,
                                   Cache<R> &cache)
{
    using Int = Whole<Calculator>;
    const ndmi_index_operands &operands = params.operands;
    Totals<R> totals = {params.op, params.totals};
    Int first = static_cast<Int>(blockIdx.x) * params.share,
        end = min(first + params.share, calc.count);
#pragma unroll 1
    for (; first < end; first += UNROLL * THREADS) {
        Items<UNROLL, 3, Int> items(calc, first + static_cast<Int>(threadIdx.x));
        typename R::Update update[UNROLL];
        typename R::Sum total[UNROLL];
        auto places = [&](auto function) {
#pragma unroll
            for (int u = 0; u < UNROLL; u++)
                function(u, operands.src + items.offset[u][NDMI_SRC]);
        };
        R::load_updates(params.op, places, update);
        Coordinates<UNROLL, Int> coordinate(operands.index, calc, items.offset,
                                            first + static_cast<Int>(threadIdx.x));
        totals.encode(update, total);
        int slot[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            char *element = operands.dst + items.offset[u][NDMI_DST] +
                            int64_t{coordinate[u]} * static_cast<Int>(operands.table_stride);
            slot[u] =
                coordinate[u] >= 0 && params.combines ? cache.slot_for(element, operands.dst) : -1;
            if (coordinate[u] >= 0 && slot[u] < 0)
                send<R>(params, element, total[u]);
        }
        if (params.combines)
            totals.gather_in_shared(cache.totals, slot, total);
    }
}

template <class R>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    atomics_kernel(const __grid_constant__ ndmi_atomic_params params)
{
    __shared__ Cache<R> cache;
    auto identity = static_cast<typename R::Sum>(params.totals.identity);
    for (int k = threadIdx.x; k < SLOTS && params.combines; k += THREADS) {
        cache.tags[k] = 0;
        cache.totals[k] = identity;
    }
    if (await_verdict(params.verdicts, params.operands.index.log))
        return;
    __syncthreads();
    if (params.fits32)
        take_items(params, params.calc32, cache);
    else
        take_items(params, params.calc, cache);
    __syncthreads();
    for (int k = threadIdx.x; k < SLOTS && params.combines; k += THREADS)
        if (cache.totals[k] != identity)
            send<R>(params, reinterpret_cast<char *>(cache.tags[k]), cache.totals[k]);
}

// Leaves alone the elements that no entry has named, and the gaps between the table's elements.
// After a bad index, that is all of them.
__global__ void __launch_bounds__(THREADS)
    merge_kernel(const __grid_constant__ ndmi_merge_params params)
{
    constexpr int U = NDMI_MERGE_UNROLL;
    Totals<CastReducer<4>> totals = {params.op, params.totals};
    uint32_t total[U];
    char *element[U];
    await_earlier_work();
#pragma unroll
    for (int u = 0; u < U; u++) {
        int64_t number = first_item<U>() + u * THREADS;
        total[u] = number < params.count ? params.from[number] : totals.identity();
        element[u] = total[u] == totals.identity() ? nullptr : params.table + number * params.unit;
    }
    totals.apply(element, total);
}

} // namespace

cudaError_t ndmi_launch_atomics(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_atomic_params>(launch);
    return with_cast_reducer(params.op, [&](auto reducer) {
        return start(atomics_kernel<decltype(reducer)>, params, launch, stream);
    });
}

cudaError_t ndmi_launch_merge(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(merge_kernel, params_of<ndmi_merge_params>(launch), launch, stream);
}
