// Applies sorted updates. Each element of a target has one owner: the thread of its last update for
// an assignment, and of its first for a sum.
#include "kernels/cuda/nest.cuh"

namespace
{

// An element of one update, and whether its neighbour in the list leaves it the owner.
struct Share {
    int64_t update;
    uint64_t target;
    char *dst;
    const char *src; // an update's offset counts from here
    bool owns = false;

    NDMI_DEVICE_INLINE Share(const ndmi_apply_job &job, int towards_neighbour)
    {
        const ndmi_update_list &list = job.list;
        Items<1, 3> item(job.work);
        if (!item.exists(0) || (list.any_bad && *list.any_bad))
            return;
        update = item.offset[0][NDMI_INDEX];
        target = list.targets[update];
        int64_t neighbour = update + towards_neighbour;
        if (target == list.target_count ||
            (neighbour >= 0 && neighbour < list.count && list.targets[neighbour] == target))
            return;
        dst = job.dst + item.offset[0][NDMI_DST] +
              offset_of<1>(job.targets, static_cast<int64_t>(target), NDMI_DST);
        src = job.src + item.offset[0][NDMI_SRC];
        owns = true;
    }
};

template <class W>
__global__ void __launch_bounds__(THREADS) assign_kernel(const __grid_constant__ ndmi_apply_job job)
{
    Share share(job, +1);
    if (share.owns)
        store_element<W::dst>(
            share.dst, W::convert(job.cast, load_element<W::src>(
                                                share.src + job.list.src_offsets[share.update])));
}

NDMI_DEVICE_INLINE uint32_t add_f32(uint32_t a, uint32_t b)
{
    return __float_as_uint(__fadd_rn(__uint_as_float(a), __uint_as_float(b)));
}

NDMI_DEVICE_INLINE uint64_t add_f64(uint64_t a, uint64_t b)
{
    return as_bits(__dadd_rn(as_double(a), as_double(b)));
}

// Applies one function to each part of a float accumulator, or of two.
template <int AW, class Single, class Double>
NDMI_DEVICE_INLINE Bits<AW> by_part(int32_t dtype, Bits<AW> a, Bits<AW> b, Single single,
                                    Double wide)
{
    if constexpr (AW == 16)
        return {wide(a.real, b.real), wide(a.imaginary, b.imaginary)};
    else if constexpr (AW == 4)
        return single(a, b);
    else if (dtype == NDM_F64)
        return wide(a, b);
    else
        return single(static_cast<uint32_t>(a), static_cast<uint32_t>(b)) |
               uint64_t{single(static_cast<uint32_t>(a >> 32), static_cast<uint32_t>(b >> 32))}
                   << 32;
}

template <int AW> NDMI_DEVICE_INLINE Bits<AW> add(int32_t dtype, Bits<AW> a, Bits<AW> b)
{
    if constexpr (AW < 16) {
        if (AW < 4 || !ndmi_is_float(dtype))
            return AW == 1 && dtype == NDM_BOOL ? (a | b) != 0 : a + b;
    }
    if constexpr (AW >= 4)
        return by_part<AW>(
            dtype, a, b, [](uint32_t x, uint32_t y) { return add_f32(x, y); },
            [](uint64_t x, uint64_t y) { return add_f64(x, y); });
    return a;
}

template <int AW> NDMI_DEVICE_INLINE Bits<AW> load_sum(int32_t dtype, const char *dst)
{
    if constexpr (AW == 4) {
        ndmi_cast widen = {dtype, NDM_F32, false};
        if (ndmi_width(dtype) == 1)
            return Widths<1, 4, true>::convert(widen, load_aligned<1>(dst));
        if (ndmi_width(dtype) == 2)
            return Widths<2, 4, true>::convert(widen, load_aligned<2>(dst));
    }
    return load_element<AW>(dst);
}

// Every NaN that is stored is the positive quiet one.
template <int AW> NDMI_DEVICE_INLINE void store_sum(ndmi_cast cast, char *dst, Bits<AW> sum)
{
    if constexpr (AW >= 4) {
        // f8e4m3 has no infinity: whatever rounds past 448 becomes NaN.
        uint32_t last_number =
            cast.to == NDM_F8E4M3 && !cast.saturate ? __float_as_uint(464.0F) : F32_INFINITY;
        if (ndmi_is_float(cast.to))
            sum = by_part<AW>(
                cast.to, sum, sum,
                [=](uint32_t x, uint32_t) {
                    return (x & ~F32_SIGN) > last_number ? F32_NAN : settle(x, cast.saturate);
                },
                [=](uint64_t x, uint64_t) {
                    return (x & ~F64_SIGN) > F64_INFINITY ? F64_NAN : settle(x, cast.saturate);
                });
    }
    if constexpr (AW == 4) {
        ndmi_cast round = {NDM_F32, cast.to, cast.saturate};
        if (ndmi_width(cast.to) == 1)
            return store_aligned<1>(dst, Widths<4, 1, true>::convert(round, sum));
        if (ndmi_width(cast.to) == 2)
            return store_aligned<2>(dst, Widths<4, 2, true>::convert(round, sum));
    }
    store_element<AW>(dst, sum);
}

// W goes from src to the accumulator. Updates are loaded a batch ahead of the adds.
template <class W>
__global__ void __launch_bounds__(THREADS) add_kernel(const __grid_constant__ ndmi_apply_job job)
{
    constexpr int BATCH = 8;
    Share share(job, -1);
    if (!share.owns)
        return;
    const ndmi_update_list &list = job.list;
    int32_t accumulator = ndmi_accumulator(job.cast.to);
    ndmi_cast to_term = {job.cast.from, accumulator,
                         job.cast.saturate && !ndmi_is_float(accumulator)};
    Bits<W::dst> sum = load_sum<W::dst>(job.cast.to, share.dst);
    for (int64_t update = share.update, length = BATCH; length == BATCH; update += BATCH) {
        int64_t offset[BATCH];
        length = 0;
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            int64_t listed = min(update + k, list.count - 1);
            length += (list.targets[listed] == share.target) & (listed == update + k);
            offset[k] = list.src_offsets[listed];
        }
        Bits<W::src> in[BATCH] = {};
        Bits<W::dst> term[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++)
            if (k < length)
                in[k] = load_element<W::src>(share.src + offset[k]);
        W::convert(to_term, in, term);
#pragma unroll
        for (int k = 0; k < BATCH; k++)
            if (k < length)
                sum = add<W::dst>(accumulator, sum, term[k]);
    }
    store_sum<W::dst>(job.cast, share.dst, sum);
}

} // namespace

cudaError_t ndmi_launch_assign(const ndmi_apply_job *job, cudaStream_t stream)
{
    return with_widths(job->cast, [&](auto widths) {
        return launch(assign_kernel<decltype(widths)>, job, job->work.count, 1, stream);
    });
}

cudaError_t ndmi_launch_add(const ndmi_apply_job *job, cudaStream_t stream)
{
    ndmi_cast to_term = {job->cast.from, ndmi_accumulator(job->cast.to), false};
    return with_widths(to_term, [&](auto widths) {
        return launch(add_kernel<decltype(widths)>, job, job->work.count, 1, stream);
    });
}
