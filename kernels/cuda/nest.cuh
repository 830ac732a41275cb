// From an item's number to its offsets.
#pragma once

#include "kernels/cuda/dispatch.cuh"

NDMI_DEVICE_INLINE int64_t divide(int64_t number, int64_t extent, uint64_t magic)
{
    return static_cast<int64_t>(__umul64hi(2 * static_cast<uint64_t>(number), magic) >>
                                (64 - __clzll(extent - 1)));
}

NDMI_DEVICE_INLINE int divide(int number, ndmi_divisor divisor)
{
    return static_cast<int>(__umulhi(2 * static_cast<uint32_t>(number), divisor.magic) >>
                            divisor.shift);
}

// The integer that holds a nest's item numbers and offsets.
template <class Nest> using Whole = decltype(Nest::count);

// Adds the offsets of U items, over the axes from `first` on, for as many roles as `offset` has.
template <class Nest, int U, int ROLES>
NDMI_DEVICE_INLINE void add_offsets(const Nest &nest, int first, Whole<Nest> (&number)[U],
                                    Whole<Nest> (&offset)[U][ROLES])
{
#pragma unroll 1
    for (int k = first; k < nest.rank; k++) {
        const auto &axis = nest.axis[k];
#pragma unroll
        for (int u = 0; u < U; u++) {
            Whole<Nest> coordinate = number[u];
            if constexpr (sizeof coordinate == 4) {
                number[u] = divide(coordinate, axis.extent);
                coordinate -= number[u] * static_cast<int>(axis.extent.value);
            } else {
                number[u] = k + 1 < nest.rank ? divide(coordinate, axis.extent, axis.magic) : 0;
                coordinate -= number[u] * axis.extent;
            }
#pragma unroll
            for (int role = 0; role < ROLES; role++)
                offset[u][role] += coordinate * axis.stride[role];
        }
    }
}

// The offsets of a thread's U items. Those past the end get the last item's, so loads need no test.
template <int U, int ROLES, class Int = int64_t> struct Items {
    Int offset[U][ROLES] = {};
    Int left; // items from this thread's first to the end

    template <class Nest>
    NDMI_DEVICE_INLINE explicit Items(const Nest &nest,
                                      Int first = static_cast<Int>(first_item<U>()))
        : left(nest.count - first)
    {
        Int number[U];
#pragma unroll
        for (int u = 0; u < U; u++)
            number[u] = min(first + u * THREADS, nest.count - 1);
        add_offsets(nest, 0, number, offset);
    }

    NDMI_DEVICE_INLINE bool exists(int u) const { return u * THREADS < left; }
};

template <int ROLES, class Nest>
NDMI_DEVICE_INLINE int64_t offset_of(const Nest &nest, int64_t item, int role)
{
    return Items<1, ROLES, Whole<Nest>>(nest, static_cast<Whole<Nest>>(item)).offset[0][role];
}

// A small call costs its launch, which grows with the bytes of the job.
template <class Nest, int AXES> struct SmallNest {
    int64_t count;
    int32_t rank;
    std::remove_extent_t<decltype(Nest::axis)> axis[AXES];

    static bool holds(const Nest &nest) { return nest.rank <= AXES; }

    static SmallNest of(const Nest &nest)
    {
        SmallNest small = {nest.count, nest.rank, {}};
        for (int k = 0; k < nest.rank; k++)
            small.axis[k] = nest.axis[k];
        return small;
    }
};
