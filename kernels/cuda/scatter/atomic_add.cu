// Sums in any order and any layout, by atomics:
//
//     dst[index[e], :] += src[e, :]          e.g. 16777216 i32 into (1048576,)
//
// The atomics on one element queue. So for integers a block first combines what it can in a small
// table, whose slots go to the elements that come first: mostly the hot ones.
#include "kernels/cuda/scatter/atomics.cuh"

namespace
{

constexpr int UNROLL = NDMI_ATOMIC_UNROLL, SLOTS = UNROLL * THREADS;
using Tag = unsigned long long; // an element's address; 0 while the slot is free

template <int W> struct Combined {
    Tag tags[SLOTS];
    Bits<W> sums[SLOTS];

    // Neighbouring elements get neighbouring slots, so that their atomics still travel together.
    NDMI_DEVICE_INLINE bool takes(char *element, Bits<W> term)
    {
        Tag tag = reinterpret_cast<Tag>(element);
        uint32_t number = static_cast<uint32_t>(tag / W);
        uint32_t slot = (number + (number / SLOTS * 0x9E3779B1 >> 20)) % SLOTS;
        Tag holder = *static_cast<volatile Tag *>(&tags[slot]);
        if (holder == 0)
            holder = atomicCAS(&tags[slot], Tag{0}, tag);
        if (holder != 0 && holder != tag)
            return false;
        add_in_shared(&sums[slot], term);
        return true;
    }
};

// Adds to one element of a word. The old word shows what that carried into the next element, or
// borrowed from it, which is then put right in the same way.
template <int W> NDMI_DEVICE_INLINE void add_narrow(char *element, uint32_t term)
{
    auto *word = reinterpret_cast<unsigned *>(element - misalignment<4>(element));
    __builtin_assume(__isGlobal(word));
    uint32_t owed = uint32_t{static_cast<Stored<W>>(term)} << 8 * misalignment<4>(element);
    while (owed) {
        int shift = (__ffs(owed) - 1) / (8 * W) * (8 * W);
        uint32_t step = static_cast<uint32_t>(as_signed<W>(owed >> shift)) << shift;
        uint32_t old = atomicAdd(word, step);
        owed = subtract_elements<W>(owed, subtract_elements<W>(old + step, old));
    }
}

template <int W, bool FLOATS> NDMI_DEVICE_INLINE void add(char *element, Bits<W> term)
{
    if constexpr (W < 4)
        add_narrow<W>(element, term);
    else if constexpr (!FLOATS)
        add_in_global(element, term);
    else if constexpr (W == 4)
        add_in_global(element, __uint_as_float(term));
    else
        add_in_global(element, as_double(term));
}

template <int W, bool FLOATS, class Calculator>
NDMI_DEVICE_INLINE void add_items(const ndmi_atomic_params &params, const Calculator &calc,
                                  Combined<W> &combined)
{
    using Int = Whole<Calculator>;
    const ndmi_index_operands &operands = params.operands;
    Items<UNROLL, 3, Int> items(calc);
    Bits<W> term[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) // streaming loads leave the cache to the table
        term[u] =
            __ldcs(reinterpret_cast<const Stored<W> *>(operands.src + items.offset[u][NDMI_SRC]));
    Coordinates<UNROLL, Int> coordinate(operands.index, calc, items.offset);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        char *element = operands.dst + items.offset[u][NDMI_DST] +
                        int64_t{coordinate[u]} * static_cast<Int>(operands.table_stride);
        if (coordinate[u] >= 0 && (FLOATS || !params.combines || !combined.takes(element, term[u])))
            add<W, FLOATS>(element, term[u]);
    }
}

template <int W, bool FLOATS>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 8)
    atomic_add_kernel(const __grid_constant__ ndmi_atomic_params params)
{
    __shared__ Combined<W> combined;
    await_earlier_work();
    if (found_bad(params.operands.index.any_bad))
        return;
    if (params.combines) {
        for (int k = threadIdx.x; k < SLOTS; k += THREADS)
            combined.tags[k] = combined.sums[k] = 0;
        __syncthreads();
    }
    if (params.fits32)
        add_items<W, FLOATS>(params, params.calc32, combined);
    else
        add_items<W, FLOATS>(params, params.calc, combined);
    if (params.combines) {
        __syncthreads();
        for (int k = threadIdx.x; k < SLOTS; k += THREADS)
            if (Bits<W> sum = combined.sums[k])
                add<W, false>(reinterpret_cast<char *>(combined.tags[k]), sum);
    }
}

} // namespace

cudaError_t ndmi_launch_atomic_add(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_atomic_params>(launch);
    int32_t dtype = params.operands.cast.to;
    return with_width(ndmi_width(dtype), [&](auto width) {
        constexpr int W = decltype(width)::value < 8 ? decltype(width)::value : 8;
        return start(ndmi_is_float(dtype) ? atomic_add_kernel<W, W >= 4>
                                          : atomic_add_kernel<W, false>,
                     params, launch, stream);
    });
}
